import { expect, test } from "vitest";
import { plain } from "../../frontends/shared/text.ts";
import { loadMarkdown, markdown } from "../../frontends/tui/markdown.ts";

test("Markdown that would hold the parser for minutes is shown as it was written", async () => {
  await loadMarkdown();
  const firstRow = (text) => plain(markdown({ text }, 80)[0]);
  expect(firstRow("**Strong**\n\n*a")).toBe("Strong");
  expect(firstRow(`**Strong**\n\n${"*a ".repeat(30_000)}`)).toBe("**Strong**");
});
