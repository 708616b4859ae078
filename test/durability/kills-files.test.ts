import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { FileVictim } from "./kills-files.ts";

const victim = new FileVictim();
beforeAll(() => victim.warmUp(["undo"]));
afterAll(() => victim[Symbol.asyncDispose]());

const killIn = (kind, after, choice = 0) => victim.round(kind, { after, byClock: false, choice });

test("a kill while a call's files are written leaves none of them, even if the recovery is killed too", async () => {
  expect(await killIn("writes", "^renameSync .*/version$", 1)).toBe("old");
});

test("a kill between a call's commit and the end of its checkpoint leaves all of them, and they can be undone", async () => {
  expect(await killIn("writes", "^rmSync .*/pending/.*/log,")).toBe("new");
});

test("an undo that is killed half way can be finished, and taken back", async () => {
  expect(await killIn("undo", "^renameSync .*/last$")).toBe("part");
});

test("the check notices one file of another call", async () => {
  const file = join(victim.at.root, "data/last");
  writeFileSync(file, `${readFileSync(file)}0`);
  await expect(victim.check()).rejects.toThrow("neither old nor new");
});
