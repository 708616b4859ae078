import { chmodSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { lineHash } from "../../capabilities/files/lines.ts";
import { anchorsIn, failure, open } from "./support.ts";

const start = (files, options = {}) => open(["files"], files, options);
const set = (anchor, new_text) => ({ set_line: { anchor, new_text } });
const range = (start_anchor, end_anchor, new_text) => ({ replace_lines: { start_anchor, end_anchor, new_text } });
const insert = (anchor, text) => ({ insert_after: { anchor, text } });
const replace = (old_text, new_text, all = undefined) => ({ replace: { old_text, new_text, all } });

/** Returns a different line that has the same hash. */
function twinOf(line) {
  for (let n = 0; ; n++) if (lineHash(`other(${n});`) === lineHash(line)) return `other(${n});`;
}

test("the four edits refer to the file as it was, and the answer has anchors for the next", async () => {
  const t = await start({ f: "a\nb\nc\nd\ne\nf $\n" });
  const at = await t.anchors("f");
  const { output } = await t.edit(
    "f",
    replace("$", "$& $1"),
    range(at[3], at[4], ""),
    insert(at[1], "a2\na3\n"),
    insert(at[1], "a4"),
    set(`${at[2]}|b`, "B"),
    insert("0", "top"),
  );
  expect(t.text("f")).toBe("top\na\na2\na3\na4\nB\ne\nf $& $1\n");
  expect(t.of("tool.details")).toMatchObject([
    { tool: "edit", details: { path: "f", diff: expect.stringContaining("-b\n-c\n-d\n") } },
  ]);
  await t.edit("f", set(anchorsIn(output)[5], ""));
  expect(t.text("f")).toBe("top\na\na2\na3\na4\n\ne\nf $& $1\n");
});

test("one bad edit stops them all", async () => {
  const t = await start({ f: "one\ntwo\naaa\ntwo\n" });
  const at = await t.anchors("f");
  for (const [bad, code, message] of [
    [replace("nine", ""), "tool_error", "edits[1]: the file doesn't hold"],
    [replace("two", ""), "tool_error", "2 times, first in lines 2, 4"],
    [replace("aa", ""), "tool_error", "2 times"],
    [replace("ne", ""), "invalid_input", "overlap in line 1"],
    [range(at[3], at[2], ""), "invalid_input", "ends before it starts"],
    [set("2", ""), "invalid_input", 'has "2" for an anchor'],
    [set("9:00", ""), "stale", "past the last line, 4"],
    [set(at[2], `${at[2]}|2`), "invalid_input", "at the start of its new text"],
    [set(at[2], "\ud83d"), "invalid_input", "lone surrogate"],
    [{ ...set(at[2], ""), ...insert(at[2], "") }, "invalid_input", "exactly one"],
    [{}, "invalid_input", "exactly one"],
  ]) {
    expect(await t.edit("f", set(at[1], "1"), bad)).toEqual(failure(code, message));
  }
  expect([t.text("f"), t.of("tool.details")]).toEqual(["one\ntwo\naaa\ntwo\n", []]);
  await t.edit("f", replace("two", "2", true), replace("aa", "b", true), set(at[1], "12:30|lunch"));
  expect(t.text("f")).toBe("12:30|lunch\n2\nba\n2\n");
});

test("a line that has changed into one with the same hash is not edited, until it has been shown", async () => {
  const t = await start({ f: "first\nkeep();\nlast\n" });
  const [, , anchor] = await t.anchors("f");
  const twin = twinOf("keep();");
  t.put("f", `first\n${twin}\nlast\n`);
  expect(await t.edit("f", set(anchor, "new"))).toEqual(failure("stale", `\n${anchor}|${twin}\n`));
  expect(t.text("f")).toContain(twin);
  await t.edit("f", set(anchor, "new"));
  expect(t.text("f")).toBe("first\nnew\nlast\n");
});

test.each([
  ["its indentation changed", "a\n  b\nc\n", "a\n    b\nc\n"],
  ["it moved", "a\nb\nc\n", "new\na\nb\nc\n"],
  ["it is gone, and one with its hash is near", "a\nb\nc\n", `a\nc\n${twinOf("b")}\n`],
  ["it moved, and its like took its place", "a\n}\nc\n", "x\n}\na\n}\nc\n"],
])("an anchor is void when %s", async (_, before, after) => {
  const t = await start({ f: before });
  const at = await t.anchors("f");
  t.put("f", after);
  expect(await t.edit("f", set(at[2], "new"))).toEqual(failure("stale", "has changed or moved"));
  expect(t.text("f")).toBe(after);
});

test("a change elsewhere leaves an anchor good, but not one inside its range", async () => {
  const t = await start({ f: "a\n}\nb\nc\nd\ne\nf\ng\n}\n" });
  const at = await t.anchors("f");
  t.put("f", "a\n}\nb\nC\nd\ne\nf\ng\n}\n");
  expect(await t.edit("f", range(at[3], at[5], ""))).toEqual(failure("stale", "line 4, between the anchors"));
  for (const line of [9, 1, 2]) expect(await t.edit("f", set(at[line], `${line}`))).toMatchObject({ ok: true });
  expect(t.text("f")).toBe("1\n2\nb\nC\nd\ne\nf\ng\n9\n");
});

test("an edit's own answer doesn't give an older anchor to another line", async () => {
  const t = await start({ f: "a\n    }\n  }\n" });
  const at = await t.anchors("f");
  const { output } = await t.edit("f", insert(at[1], "b"));
  expect(output).toContain(`${at[3]}|    }`);
  expect(await t.edit("f", insert(at[3], "after the outer brace"))).toEqual(failure("stale"));
});

test("an anchor that was never shown is refused, and one that an earlier rho showed holds", async () => {
  const t = await start({ f: "a\n", g: "a\n", h: "a\n" });
  const anchor = `1:${lineHash("a")}`;
  for (const file of ["g", "h"]) await t.anchors(file);
  t.put("h", `${twinOf("a")}\n`);
  const later = await start({}, { at: t.at });
  expect(await later.edit("f", set(anchor, "b"))).toEqual(failure("stale", "not what you were last shown"));
  expect(await later.edit("g", set(anchor, "b"))).toMatchObject({ ok: true });
  expect(await later.edit("h", set(anchor, "b"))).toEqual(failure("stale", "has changed"));
  // The second rho has now been shown the line with the same hash, and the first has not.
  expect(await t.edit("h", set(anchor, "b"))).toEqual(failure("stale", "has changed"));
});

test("edits at the same time, from two of rho, lose nothing", async () => {
  const words = [..."abcdefgh"];
  const t = await start({ f: words.join("\n") });
  const both = [t, await start({}, { at: t.at })];
  await Promise.all(words.map((word, index) => both[index % 2].edit("f", replace(word, word.toUpperCase()))));
  expect(t.text("f")).toBe(words.join("\n").toUpperCase());
});

test("any edit keeps the BOM, the line ends and the final newline", async () => {
  const t = await start({});
  const words = (minLength) => fc.array(fc.constantFrom("x", " é", "}", "😀"), { minLength, maxLength: 4 });
  const form = fc.record({
    bom: fc.constantFrom("", "\uFEFF"),
    end: fc.constantFrom("\n", "\r\n", "\r"),
    ended: fc.boolean(),
  });
  const kind = fc.constantFrom("set", "range", "delete", "insert", "replace");
  const keeps = async ({ bom, end, ended }, some, added, how, place, typed) => {
    const lines = some.map((word, index) => word + index);
    const saved = (all) => bom + all.join(end) + (ended && all.length > 0 ? end : "");
    t.put("f", saved(lines));
    const at = await t.anchors("f");
    const [n, text] = [1 + (place % lines.length), added.join(typed)];
    const [edit, from, count, ...put] = {
      set: [set(at[n], text), n - 1, 1, ...added],
      range: [range(at[n], at.at(-1), text + typed), n - 1, lines.length, ...added],
      delete: [range(at[n], at.at(-1), ""), n - 1, lines.length],
      insert: [insert(at[n], text), n, 0, ...added],
      replace: [replace(lines.slice(n - 1).join(typed), text), n - 1, lines.length, ...added],
    }[how];
    expect(await t.edit("f", edit)).toMatchObject({ ok: true });
    expect(t.text("f")).toBe(saved(lines.toSpliced(from, count, ...put)));
  };
  const typed = fc.constantFrom("\n", "\r\n");
  await fc.assert(fc.asyncProperty(form, words(2), words(1), kind, fc.nat(), typed, keeps), { numRuns: 60 });
});

test("mixed line ends, the mode and a link survive", async () => {
  const t = await start({ "run é.sh": "a\r\nb\nc\r\nd", empty: "" });
  chmodSync(join(t.root, "run é.sh"), 0o751);
  symlinkSync("run é.sh", join(t.root, "link"));
  const at = await t.anchors("link");
  await t.edit("link", set(at[2], "b1\nb2"), replace("c\nd", "C\nD"));
  expect(t.text("run é.sh")).toBe("a\r\nb1\nb2\nC\r\nD");
  expect([statSync(join(t.root, "link")).mode & 0o777, readlinkSync(join(t.root, "link"))]).toEqual([
    0o751,
    "run é.sh",
  ]);
  await t.edit("empty", insert("0", "a"));
  expect(t.text("empty")).toBe("a\n");
});

test("a file that is not UTF-8 is not damaged", async () => {
  const files = { latin: Buffer.from("a\ncafé\n", "latin1"), wide: Buffer.from("\uFEFFa\n", "utf16le") };
  const t = await start(files);
  expect(await t.output("read", { path: "latin" })).toMatch(/\|caf\uFFFD\n\n\[This file is not UTF-8/);
  expect(await t.edit("latin", replace("a\n", "b\n"))).toEqual(failure("tool_error", "not UTF-8 (see line 2)"));
  expect(await t.call("write", { path: "latin", content: "b\ncaf\uFFFD\n" })).toEqual(failure("tool_error", "damage"));
  expect(await t.edit("wide", replace("a", "b"))).toEqual(failure("tool_error", "UTF-16"));
  expect({ latin: t.bytes("latin"), wide: t.bytes("wide") }).toEqual(files);
});

test("a placeholder is never written over its secret, and the text around one can be edited", async () => {
  const before = 'port = 1\ntoken = "hunter2-secret"\n';
  const t = await start({ f: before });
  await t.app.secrets.set("TOKEN", "hunter2-secret");
  const shown = `token = "${placeholderFor("TOKEN")}"`;
  const anchor = `2:${lineHash(shown)}`;
  expect(await t.output("read", { path: "f" })).toContain(`${anchor}|${shown}`);
  expect(await t.call("write", { path: "f", content: `port = 2\n${shown}\n` })).toEqual(
    failure("tool_error", "placeholder"),
  );
  for (const edit of [set(anchor, `${shown} # mine`), replace(shown, "x"), replace("e", "E", true), replace("hun", "")])
    expect(await t.edit("f", edit)).toEqual(failure("tool_error", "secret"));
  expect(t.text("f")).toBe(before);
  const result = await t.edit("f", replace("token =", "key ="), insert(anchor, "more"));
  expect(t.text("f")).toBe('port = 1\nkey = "hunter2-secret"\nmore\n');
  expect(JSON.stringify([result, t.of("tool.details")])).not.toContain("hunter2");
});

test("a line that was cut to be shown is not written back so, and the cut leaves no start of a secret", async () => {
  const t = await start({ f: `${"x".repeat(9990)}hunter2-secret and more\n` });
  await t.app.secrets.set("TOKEN", "hunter2-secret");
  const [anchor, shown] = (await t.output("read", { path: "f" })).split("|");
  expect(shown).toMatch(/xrho-secret… \[cut: the line has \d+ characters\]$/);
  expect(await t.edit("f", set(anchor, `y${shown}`))).toEqual(failure("tool_error", "would be lost"));
});

test("what a sub-agent saw doesn't vouch for the agent's anchor", async () => {
  const read = { tool: "read", input: { path: "f" } };
  const edit = (new_text) => ({
    tool: "edit",
    input: { path: "f", edits: [set(`1:${lineHash("keep();")}`, new_text)] },
  });
  const task = { tool: "task", input: { prompt: "Change it", description: "Change it" } };
  const turns = [[read], [task], [read], [edit(twinOf("keep();"))], [], [edit("lost")], []];
  const script = () => ({ text: "So.", calls: turns.shift() });
  const t = await open(["files", "loop-tools", "pi-runtime"], { f: "keep();\n" }, { script });
  expect(await t.app.agent.prompt("Go")).toMatchObject({ ok: true });
  const edits = t.of("tool.end").filter(({ tool }) => tool === "edit");
  expect(edits).toMatchObject([{ ok: true }, failure("stale", "has changed")]);
  expect(t.text("f")).toBe(`${twinOf("keep();")}\n`);
});
