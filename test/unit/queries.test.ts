import { expect, test } from "vitest";
import { mayAskForOtherData } from "../../generations/replay/queries.ts";

test.for([
  ["git status --porcelain", "git status --porcelain -uno", true],
  ["git status -- .", "git status -- . :!*.md", true],
  ["git log -n 10", "git log -n 5", true],
  ["git status --untracked-files=all", "git status --untracked-files=no", true],
  ["SELECT n FROM t", "SELECT n FROM t WHERE n > 0", true],
  ["git log -n 5 --oneline", "git --no-pager log --oneline -n5", false],
  ["git log -n 5", "git log --max-count=5", false],
  ["git log -n 5", "git log -5", false],
  ["SELECT n FROM t", "select t.n from t", false],
])("%s, and then %s, may ask for other data: %s", ([before, after, expected]) => {
  expect(mayAskForOtherData([before], [after])).toBe(expected);
});
