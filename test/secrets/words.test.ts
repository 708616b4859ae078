import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { statePath } from "../durability/state.ts";
import { plugin } from "../support/rho.ts";
import { failure, open, serve } from "../tools/support.ts";
import { filesWith } from "./support.ts";

const TOKEN = "tok9f3aQ7Zx41bK";
const MARK = placeholderFor("TOKEN");
const REFUSED = { ok: false, error: { message: expect.stringContaining("a placeholder") } };

const BODY = `const { op, key, value } = input as any;
  if (op === "echo") return value;
  if (op === "set") await call.storage.set(key, value);
  if (op === "save") fs.writeFileSync("out/" + key, JSON.stringify(await call.storage.entries()));
  if (op === "fetch") fs.writeFileSync("out/" + key, await (await fetch(value)).text());
  if (op === "own") fs.appendFileSync("out/" + key, Buffer.from(call.secret("TOKEN")));
  if (op === "copy") fs.copyFileSync(value, "out/" + key);
  if (op === "cat") fs.writeFileSync("out/" + key, (await call.exec("cat", [value])).stdout);
  return null;`;

async function start(secrets, files = {}, setup = "") {
  const server = await serve((request, response) => response.end(decodeURIComponent(request.url.slice(1))));
  const source = plugin("p", BODY, {
    top: 'import * as fs from "node:fs";',
    fields: `permissions: { read: ["**"], write: ["out/**"], exec: ["cat"], net: ["${server.host}"],
      secrets: { TOKEN: ["${server.host}"] } },`,
    setup,
  });
  const t = await open([], { ...files, "out/.keep": "", ".rho/plugins/p.ts": source });
  for (const [name, value] of Object.entries(secrets)) await t.app.secrets.set(name, value);
  const { proposal, problems } = await t.app.rho.propose();
  expect(problems).toEqual([]);
  await t.app.rho.approve(proposal);
  return { ...t, url: server.url, p: (op, key, value = null) => t.call("p", { op, key, value }) };
}

test("a secret that is a word of rho's own changes no result, error or event", async () => {
  const words = ["output", "message", "tool.end", "unknown_tool", "string", "content"];
  const t = await start(Object.fromEntries(words.map((word, index) => [`S${index}`, word])));
  const value = { output: ["outputs", 1], message: { type: "string" } };
  expect(await t.p("echo", "", value)).toEqual({ ok: true, output: value });
  expect(await t.p("echo", "", { said: "output" })).toEqual({ ok: true, output: { said: placeholderFor("S0") } });
  expect(await t.call("none")).toEqual(failure("unknown_tool", "There is no tool"));
  expect(await t.call("write", { path: "f", content: "text" })).toMatchObject({ ok: true });
  await t.app.close();
  const log = readFileSync(statePath(t, "audit.jsonl"), "utf8").trim().split("\n").map(JSON.parse);
  expect(log.find(({ type }) => type === "tool.end")).toMatchObject({ tool: "p", output: value });
});

test("storage gives back what was stored, whatever secrets come and go, and the database holds none", async () => {
  const t = await start({ PW: "postgres", TOKEN });
  const entries = { file: "postgresql.conf", image: "postgres", [TOKEN]: { [TOKEN]: `is ${TOKEN}` } };
  const stored = async () => {
    expect(await t.p("save", "all")).toMatchObject({ ok: true });
    return JSON.parse(t.text("out/all"));
  };
  for (const [key, value] of Object.entries(entries)) await t.p("set", key, value);
  expect(await stored()).toEqual(Object.entries(entries));
  expect(await t.p("echo", "", "postgresql.conf")).toEqual({ ok: true, output: "postgresql.conf" });
  await t.app.parts.store.journal.flush();
  expect(filesWith(statePath(t), TOKEN).filter((file) => /^(state|audit)/.test(file))).toEqual([]);

  await t.app.secrets.remove("TOKEN");
  await t.p("set", TOKEN, 2);
  expect(await stored()).toEqual(Object.entries({ ...entries, [TOKEN]: 2 }));

  await t.app.close();
  rmSync(statePath(t, "storage.key"));
  const later = await open([], {}, { at: t.at });
  expect((await later.call("p", { op: "save", key: "all" })).error.message).toContain("storage.key is missing");
});

test("a plugin writes the real text or nothing, and may still log what it was told", async () => {
  const files = { words: "image: postgres\n", keyed: `key: ${TOKEN}\n`, "out/kept": `key: ${TOKEN}\n` };
  const logs = 'ctx.gate(["read"], (action) => fs.appendFileSync("out/log", JSON.stringify(action)));';
  const t = await start({ PW: "postgres", TOKEN }, files, logs);
  await t.p("cat", "a", "words");
  await t.p("fetch", "b", `${t.url}/${encodeURIComponent(files.words)}`);
  await t.p("copy", "c", "keyed");
  expect(["a", "b", "c"].map((name) => t.text(`out/${name}`))).toEqual([files.words, files.words, files.keyed]);

  expect(await t.p("cat", "kept", "keyed")).toMatchObject(REFUSED);
  expect(await t.p("fetch", "new", `${t.url}/${TOKEN}`)).toMatchObject(REFUSED);
  expect(await t.p("own", "kept")).toMatchObject(REFUSED);
  expect([t.text("out/kept"), existsSync(join(t.root, "out/new"))]).toEqual([files.keyed, false]);

  await t.call("read", { path: TOKEN });
  expect(t.text("out/log")).toContain(`"path":"${MARK}"`);
});

test("the agent writes no placeholder, with any tool", async () => {
  const source = `const key = "${TOKEN}";\n`;
  const t = await open([], { "a.ts": source, ".rho/plugins/a.ts": source, ".env": `TOKEN=${TOKEN}` });
  const shown = await t.output("plugin_read", { path: "a.ts" });
  expect(shown).toBe(`const key = "${MARK}";\n`);
  const calls = [
    ["write", { path: "a.ts", content: shown }],
    ["write", { path: "moved.ts", content: shown }],
    ["edit", { path: "a.ts", edits: [{ insert_after: { anchor: "0", text: shown } }] }],
    ["plugin_write", { path: "a.ts", content: shown }],
    ["plugin_edit", { path: "a.ts", old: "const", new: shown }],
    ["bash", { command: `echo TOKEN=${MARK} > .env` }],
  ];
  for (const [tool, input] of calls) expect(await t.call(tool, input), tool).toMatchObject(REFUSED);
  expect([t.text("a.ts"), t.text(".rho/plugins/a.ts"), t.text(".env")]).toEqual([source, source, `TOKEN=${TOKEN}`]);
  await t.output("edit", { path: "a.ts", edits: [{ replace: { old_text: "const", new_text: "let" } }] });
  expect(t.text("a.ts")).toBe(`let key = "${TOKEN}";\n`);
});
