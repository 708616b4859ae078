import { join } from "node:path";
import { expect, test } from "vitest";
import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { MAX } from "../../sandbox/limits.ts";
import { projectKeys } from "../../sandbox/secrets/project-keys.ts";
import { statePath } from "../durability/state.ts";
import { calling, frontMatter, startProject } from "../project-settings/support.ts";
import { steps, withAgents } from "../runtimes/support.ts";
import { startShell } from "../shell/support.ts";
import { startModel } from "../support/model.ts";
import { plugin, project } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { failure, open } from "../tools/support.ts";
import { on, promptOf, repository, write } from "../unattended/support.ts";
import { filesWith } from "./support.ts";

/** Every key in these tests contains this text. */
const NEEDLE = "9f3aQ7Zx";
const KEY = `sk-${NEEDLE}-root`;
const MARK = placeholderFor("API_KEY");
const ENV = `PORT=3000\nDEBUG=true\nAPI_KEY=${KEY}\n`;

/** Finds the state files that hold a key. Checkpoints are exempt, since they must keep files as they are. */
const leaks = (at) => filesWith(statePath(at), NEEDLE).filter((file) => !file.startsWith("checkpoints"));

test("grep -r sends no key to the model, the session, the terminal or the audit log", async () => {
  using at = project({
    ".env": ENV,
    "apps/api/.env.local": `export DB_URL="postgres://app:${NEEDLE}-db@db:5432/app"\r\n`,
    "config.js": `listen(3000, true, "${KEY}");\n`,
  });
  const grep = calling("bash", { command: "grep -r --color=always -e Q7 -e 3000 -e true ." });
  await using model = await startModel([grep, calling("read", { path: "config.js" }), { text: "Done." }]);
  const ran = await at.begin(["Look around"], { env: { ...at.env, ...model.anthropicEnv } }).done;
  const [, [found], [read]] = model.requests.map(({ results }) => results);
  expect(found.split("\n")).toEqual(
    expect.arrayContaining([
      "./.env:PORT=3000",
      "./.env:DEBUG=true",
      `./.env:API_KEY=${MARK}`,
      `./config.js:listen(3000, true, "${MARK}");`,
      `./apps/api/.env.local:export DB_URL="postgres://app:${placeholderFor("DB_URL")}@db:5432/app"`,
    ]),
  );
  expect(read).toContain(MARK);
  expect(JSON.stringify([model.requests, ran])).not.toContain(NEEDLE);
  expect(leaks(at)).toEqual([]);
});

test("keys are taken out of git's history, and of what a shell or another program makes of them", async () => {
  const env = `${ENV}DB_PASSWORD='pa$$ & <${NEEDLE}>'\nJWT_SECRET="it's \\"${NEEDLE}\\""\nSMTP_PASS=${NEEDLE}!$x`;
  const t = await open(["audit", "shell"], { ".env": env });
  const commands = [
    "git init -q; git add .env; git commit -qm First; git show HEAD:.env; git log -p",
    "set -a; . ./.env; env; export -p; printenv DB_PASSWORD JWT_SECRET SMTP_PASS",
    `printf '%q\\n' "$DB_PASSWORD" "$JWT_SECRET"; (set -x; : "$JWT_SECRET")`,
    // As Compose, YAML and XML escape them.
    `printenv DB_PASSWORD JWT_SECRET | sed "s/[$']/&&/g"`,
    `printenv DB_PASSWORD | sed 's/&/\\&amp;/; s/</\\&lt;/; s/>/\\&gt;/'`,
  ];
  const output = await t.output("bash", { command: ["set -e", ...commands].join("\n") });
  expect(output).toContain(`+PORT=3000\n+DEBUG=true\n+API_KEY=${MARK}\n`);
  expect(output.split("\n").filter((line) => line.includes(NEEDLE))).toEqual([]);
  await t.app.close();
  expect(leaks(t)).toEqual([]);
});

test.for([
  ["loop", { "IMPLEMENTATION_PLAN.md": "- [TODO] Look\n" }, ["--max-iterations", "2"]],
  ["autoresearch", {}, ["--max-iterations", "2", "--benchmark", "sh check", "--metric", "ops", "--sleep", "0"]],
])("rho %s shows and keeps no key that its checks print", async ([command, files, flags]) => {
  // The check passes once, for the baseline. Then it makes a key, prints that key and the project's, and fails.
  const check = `[ -e changed ] || exit 0
    mkdir -p new/$$; echo TOKEN=made-9f3a""Q7Zx-$$ > new/$$/.env; cat new/$$/.env .env; exit 1`;
  const settings = frontMatter({ validation_commands: command === "loop" ? ["sh check"] : [] });
  using at = repository({ ...files, check, ".env": ENV, ".gitignore": ".env\n", "RHO.md": settings });
  if (command === "loop") await at.cli("accept", "--digest", (await at.json("accept", "--show")).digest);
  await using model = await startModel([{ calls: [write("changed", "")] }, { text: "Changed" }, { text: "Done" }]);
  const ran = await at.cli(command, ...flags, ...on(model));
  expect(promptOf(model.requests[2])).toContain(`TOKEN=${placeholderFor("TOKEN")}`);
  expect(promptOf(model.requests[2])).toContain(`API_KEY=${MARK}`);
  expect(JSON.stringify([model.requests, ran, at.git("log", "--all", "-p")])).not.toContain(NEEDLE);
  expect(leaks(at)).toEqual([]);
  expect(filesWith(at.root, NEEDLE).filter((file) => !file.endsWith(".env"))).toEqual([]);
});

test("a key that any command makes is known at once, however long a search of the project takes", async () => {
  await using at = await startShell();
  const keys = projectKeys(at.root);
  keys.search();
  await at.text(`mkdir new; echo API_KEY=${KEY} > new/.env`);
  expect(keys.secrets).toEqual([["API_KEY", KEY]]);
});

test("a key that a command makes, prints in pieces and deletes is in neither its progress nor its result", async () => {
  const t = await open(["audit", "shell"]);
  // Each piece waits until it has been reported. The command itself holds no key.
  const reported = (step) => `until [ -e reported${step} ]; do sleep 0.02; done`;
  const command = `mkdir new; echo API_KEY=made-9f3a""Q7Zx-1234 > new/.env
    head -c 22 new/.env; ${reported(1)}; tail -c +23 new/.env; ${reported(2)}; rm -r new; exit 1`;
  const lines = [];
  t.app.parts.ctx.on("tool.progress", ({ text }) => t.put(`reported${lines.push(text)}`, ""));
  expect(await t.call("bash", { command, timeout: 30 })).toEqual(failure("command_failed", `API_KEY=${MARK}`));
  expect(lines).toEqual(["API_KEY=…", `API_KEY=${MARK}`]);
  await t.app.close();
  expect(leaks(t)).toEqual([]);
});

test("a key that the person adds or changes meanwhile is taken out, and so is the old one", async () => {
  const t = await open(["files"], { ".env": ENV, notes: `${KEY} sk-${NEEDLE}-next` });
  await t.output("read", { path: "." });
  t.put(".env", `API_KEY=sk-${NEEDLE}-next`);
  expect(await t.output("grep", { pattern: "sk-" })).toContain(`|${MARK} ${MARK}`);
});

test("a plugin works with the real keys, which leave neither in its result, its log nor its record", async () => {
  const body = `const text = input.run ? (await call.exec("cat", [input.path])).stdout : fs.readFileSync(input.path, "utf8");
    console.log(text);
    call.progress(text);
    await call.storage.set("last", text);
    if (input.fail) throw new Error(text);
    return { text, length: text.length };`;
  const gate =
    'ctx.gate(["write"], ({ input }) => { if (JSON.stringify(input).includes("sk-")) throw new ToolError("A key"); });';
  const source = plugin("p", body, {
    top: 'import * as fs from "node:fs";',
    fields: 'permissions: { read: ["a/.env", "b/.env", "copy"], exec: ["cat"] },',
    setup: gate,
  });
  const at = project({ ".rho/plugins/p.ts": source });
  const t = await open([], {}, { at });
  await t.app.rho.approve((await t.app.rho.propose()).proposal);
  for (const [path, run] of [
    ["a/.env", false],
    ["b/.env", true],
  ]) {
    const text = `API_KEY=sk-${NEEDLE}-${run}`;
    writeFiles(t.root, { [path]: text });
    expect(await t.output("p", { path, run })).toEqual({ text: `API_KEY=${MARK}`, length: text.length });
  }
  expect(await t.call("p", { path: "a/.env", fail: true })).toEqual(failure("crashed", MARK));
  expect(await t.call("write", { path: "f", content: `sk-${NEEDLE}-true` })).toMatchObject({
    error: { message: expect.stringContaining("A key") },
  });
  await t.app.close();
  t.put("copy", `sk-${NEEDLE}-false`);
  expect((await at.cli("call", "p", '{"path":"copy"}')).stdout).toContain(MARK);
  expect(leaks(t)).toEqual([]);
});

test("a log line or an error that is cut inside a key keeps no start of it", async () => {
  const body = `if (!input.at) return;
    const text = "x".repeat(input.at) + fs.readFileSync(".env", "utf8").split("API_KEY=")[1];
    console.log(text);
    throw new ToolError(text);`;
  const parts = { top: 'import * as fs from "node:fs";', fields: 'permissions: { read: [".env"] },' };
  const at = project({ ".env": ENV, ".rho/plugins/p.ts": plugin("p", body, parts) });
  const t = await open([], {}, { at });
  await t.app.rho.approve((await t.app.rho.propose()).proposal);
  const { error } = await t.call("p", { at: MAX.errorChars - KEY.length + 1 });
  const { logs } = await t.app.rho.logs("p");
  expect([error.message, logs[0].text]).toEqual(Array(2).fill(expect.stringMatching(/^x{8000,}$/)));
  await t.app.close();
  expect(leaks(t)).toEqual([]);
});

test("a hook's and an MCP server's output lose the keys too, and a server is sent no placeholder", async () => {
  const server = { command: process.execPath, args: [join(import.meta.dirname, "../tools/mcp-server.js")] };
  const t = await open(["mcp"], { "deep/.env": ENV }, { settings: { mcpServers: { s: server } } });
  await t.app.parts.servers.start(new AbortController().signal);
  const echo = t.app.parts.ctx.tools().find(({ name }) => name.endsWith("echo")).name;
  expect(await t.output(echo, { text: KEY })).toContain(MARK);
  expect(await t.call(echo, { text: MARK })).toEqual(failure("denied", "a placeholder"));

  const hooks = frontMatter({ post_tools_hooks: [{ command: "cat deep/.env; false" }] });
  using at = startProject({ "deep/.env": ENV, "RHO.md": hooks });
  await at.acceptAll();
  const { heard } = await at.run([calling("find", { pattern: "*" })]);
  expect(heard[1].said.join()).toContain(`API_KEY=${MARK}`);
  expect(leaks(at)).toEqual([]);
});

test("what another runtime says loses the keys, though they come in pieces", async () => {
  using at = withAgents({ runtime: "test" }, { "deep/.env": ENV });
  await using rho = await at.open();
  await rho.app.agent.prompt(steps({ say: [`It is ${KEY.slice(0, 7)}`, `${KEY.slice(7)}.`] }));
  await rho.app.close();
  expect(rho.seen("agent.message")[0].text).toContain(`It is ${MARK}.`);
  expect(leaks(at)).toEqual([]);
});

test("the diff of an undo shows no key, though its file is gone and another process saw it", async () => {
  using at = project({ ".env": ENV, "config.js": `const key = "${KEY}";\n` });
  await at.cli("call", "bash", '{"command":"rm .env config.js"}');
  const { stdout } = await at.cli("undo");
  expect(stdout).toContain(`const key = "${MARK}"`);
  expect(stdout).not.toContain(NEEDLE);
});
