import { rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { files } from "../../capabilities/files/files.ts";
import { Readers } from "../../capabilities/files/readers.ts";
import { overStdio } from "../mcp/support.ts";
import { project } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { anchorsIn, failure, open } from "./support.ts";

const OK = { ok: true };
const STALE = failure("stale", "Nothing was written");
const replace = (old_text, new_text) => ({ replace: { old_text, new_text } });

async function start(contents) {
  const t = await open(["files"], contents);
  return { ...t, write: (path, content = "the agent's\n") => t.call("write", { path, content }) };
}

/** Plays one prompt. A step is a call, or a function that does what the person does between two calls. */
async function play(at, steps, options = {}) {
  const script = async () => {
    while (typeof steps[0] === "function") await steps.shift()();
    const [tool, input] = steps.shift() ?? [];
    return { text: "So.", calls: tool && [{ tool, input }] };
  };
  const t = await open(["files", "shell", "loop-tools", "pi-runtime"], {}, { at, script, ...options });
  expect(await t.app.agent.prompt("Go")).toMatchObject(OK);
  await t.app.close();
  return { ...t, ends: (tool) => t.of("tool.end").filter((end) => end.tool === tool) };
}

test("write leaves a file that the person saved after it was read, until it is read again", async () => {
  const t = await start({ f: "one\n" });
  await t.output("read", { path: "f" });
  t.put("f", "two\n");
  expect(await t.write("f")).toEqual({
    ok: false,
    error: {
      code: "stale",
      message:
        "f was changed since you last saw it, by a person, a command or another tool. Nothing was written. " +
        "Use read to see all of it as it is now, and keep those changes in what you write.",
    },
  });
  expect([await t.write("./f"), t.text("f")]).toMatchObject([STALE, "two\n"]);
  await t.output("read", { path: "f" });
  expect(await t.write("f")).toMatchObject(OK);
  t.put("f", "saved after the write\n");
  expect(await t.write("f")).toMatchObject(STALE);
});

test("write goes ahead where no change would be lost", async () => {
  const t = await start({ touched: "1\n", gone: "1\n", same: "1\n", own: "1\n", unread: "1\n" });
  for (const path of ["touched", "gone", "same", "own"]) await t.output("read", { path });
  utimesSync(join(t.root, "touched"), 1, 1);
  rmSync(join(t.root, "gone"));
  t.put("same", "the agent's\n");
  await t.write("own", "2\n");
  await t.edit("own", replace("2", "3"));
  for (const path of ["touched", "gone", "same", "own", "unread", "new"]) {
    expect(await t.write(path), path).toMatchObject(OK);
  }
});

test("neither an edit, a search nor a part of the file vouches for a change that they don't show", async () => {
  const t = await start({ f: "a\nb\nc\nd\n", found: "a\n" });
  await t.output("read", { path: "f" });
  t.put("f", "a\nb\nc\nthe person's\n");
  expect(await t.edit("f", replace("a\nb", "A\nb"))).toMatchObject(OK);
  await t.output("grep", { pattern: "^[Aa]" });
  await t.output("read", { path: "f", limit: 2 });
  expect([await t.write("f"), t.text("f")]).toMatchObject([STALE, "A\nb\nc\nthe person's\n"]);
  await t.output("read", { path: "f", offset: 3 });
  expect(await t.write("f")).toMatchObject(OK);
  t.put("found", "b\n");
  expect(await t.write("found")).toMatchObject(STALE);
});

test("write leaves a file that the person made after the caller saw none", async () => {
  const t = await start({ "sub/other": "" });
  await t.call("read", { path: "asked" });
  await t.output("read", { path: "sub" });
  await t.output("find", { pattern: "*.md" });
  for (const path of ["asked", "sub/listed", "sought.md"]) {
    t.put(path, "the person's\n");
    expect([await t.write(path), t.text(path)], path).toMatchObject([STALE, "the person's\n"]);
  }
});

test("a save that comes while the checkpoint is taken is not lost", async () => {
  const t = await start({ f: "one\n" });
  const { ctx, checkpoints, sandbox, generations, store } = t.app.parts;
  let saves = 0;
  const options = {
    bounds: sandbox.bounds,
    pluginsFolder: generations.folder.path,
    state: store.folder,
    readers: new Readers(ctx, store.folder),
    lockFileForCall: generations.lockFileForCall,
    checkpoint(work) {
      t.put("f", `one, and save ${++saves}\n`);
      return checkpoints.checkpoint(work);
    },
  };
  const slow = await open([files(options), "audit"], {}, { at: t.at });
  expect(await slow.call("write", { path: "f", content: "lost" })).toMatchObject(STALE);
  expect(await slow.edit("f", replace("one", "lost"))).toMatchObject(STALE);
  expect(t.text("f")).toBe("one, and save 2\n");
});

test("the agent may replace what its own command made, but not what changed after it looked", async () => {
  const at = scratch({ read: "1\n", catted: "1\n" });
  const write = (path) => ["write", { path, content: "the agent's\n" }];
  const t = await play(at, [
    ["read", { path: "read" }],
    ["bash", { command: "cat catted; echo 2 | tee made > read" }],
    ["find", { pattern: "*" }],
    () => writeFiles(at.root, { catted: "the person's\n" }),
    ...["made", "read", "catted"].map(write),
  ]);
  expect(t.ends("write")).toMatchObject([OK, STALE, STALE]);
});

test("a resumed session goes by what it saw itself, whoever has read the file since", async () => {
  const at = scratch({ f: "a\nb\nc\n", same: "1\n" });
  const first = await play(at, [
    ["read", { path: "f" }],
    ["read", { path: "same" }],
  ]);
  const [start_anchor, , end_anchor] = anchorsIn(first.ends("read")[0].output);
  const other = await open(["files"], {}, { at });
  writeFiles(at.root, { f: "a\nthe person's\nc\n", made: "the person's\n" });
  await other.output("read", { path: "f" });
  const t = await play(
    at,
    [
      ...["f", "made", "same"].map((path) => ["write", { path, content: "the agent's\n" }]),
      ["edit", { path: "f", edits: [{ replace_lines: { start_anchor, end_anchor, new_text: "" } }] }],
    ],
    { continue: true },
  );
  expect([...t.ends("write"), ...t.ends("edit")]).toMatchObject([STALE, STALE, OK, failure("stale", "line 2")]);
});

test("the same holds between two commands, and for the tools that are served over MCP", async () => {
  using at = project({ f: "one\n" });
  await at.cli("call", "read", '{"path":"f"}');
  writeFiles(at.root, { f: "two\n" });
  expect(await at.json("call", "write", '{"path":"f","content":"lost"}')).toMatchObject({ error: { code: "stale" } });

  await using mcp = await overStdio(at);
  const write = (path) => mcp.text("plugin_write", { path, content: "// the agent's\n" });
  expect(await write("a.ts")).toMatch(/^Wrote/);
  await mcp.call("plugin_read", { path: "b.ts" });
  for (const path of ["a.ts", "b.ts"]) {
    at.save(path, "// the person's\nlet a;\n");
    expect(await mcp.text("plugin_edit", { path, old: "let a", new: "let b" })).toMatch(/^Wrote/);
    expect(await write(path)).toMatch(/stale.*Use plugin_read/);
    expect(await mcp.text("plugin_read", { path })).toBe("// the person's\nlet b;\n");
    expect(await write(path)).toMatch(/^Wrote/);
  }
});
