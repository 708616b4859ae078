import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, plugin, startRho } from "../support/rho.ts";

const says = (word: string, name = "greet") => plugin(name, `return "${word}";`);

async function watched(options = {}) {
  const events = [];
  const listener = { name: "listener", setup: (ctx) => void ctx.on("*", (event) => events.push(event)) };
  const rho = await startRho({}, { watch: true, approve: "all", capabilities: [listener], ...options });
  const returns = (output: string, tool = "greet") =>
    eventually(async () => expect(await rho.call(tool)).toEqual({ ok: true, output }));
  const complains = (code: string) =>
    eventually(() => expect(events.findLast(({ type }) => type === "folder.read")?.problems).toMatchObject([{ code }]));
  const reasons = async () => (await rho.generations()).generations.map(({ reason }) => reason).join("\n");
  return { ...rho, returns, complains, reasons, file: join(rho.plugins, "greet.ts") };
}

test("every way of saving a file is picked up, and none is taken for a removal", async () => {
  await using rho = await watched();
  const { file } = rho;
  const saves = {
    plain: (text) => writeFileSync(file, text),
    vim(text) {
      writeFileSync(join(rho.plugins, ".greet.ts.swp"), "\0");
      renameSync(file, `${file}~`);
      writeFileSync(file, text);
      rmSync(`${file}~`);
    },
    jetbrains(text) {
      writeFileSync(`${file}___jb_tmp___`, text);
      renameSync(file, `${file}___jb_old___`);
      renameSync(`${file}___jb_tmp___`, file);
      rmSync(`${file}___jb_old___`);
    },
    sed: () => execFileSync("sed", ["-i", "s/jetbrains/sed/", file]),
    windows: (text) => writeFileSync(file, `\uFEFF${text.replaceAll("\n", "\r\n")}`),
  };
  for (const [word, save] of Object.entries(saves)) {
    save(says(word));
    await rho.returns(word);
  }
  expect((await rho.status()).generation).toBe(5);
  expect(await rho.reasons()).not.toContain("removed");
});

test("a truncated or half-written file never replaces a working plugin", async () => {
  await using rho = await watched();
  rho.save("greet.ts", says("old"));
  await rho.returns("old");
  const text = says("new");
  const half = text.indexOf("examples");
  writeFileSync(rho.file, "");
  await rho.complains("no_export");
  appendFileSync(rho.file, text.slice(0, half));
  await rho.complains("syntax_error");
  expect(await rho.call("greet")).toEqual({ ok: true, output: "old" });
  appendFileSync(rho.file, text.slice(half));
  await rho.returns("new");
  expect((await rho.status()).generation).toBe(2);
});

test("a change to an imported helper alone is picked up", async () => {
  await using rho = await watched();
  rho.save("greet/lib/word.ts", 'export const word = "one";');
  rho.save("greet/index.ts", plugin("greet", "return word;", { top: 'import { word } from "./lib/word.ts";' }));
  await rho.returns("one");
  rho.save("greet/lib/word.ts", 'export const word = "two";');
  await rho.returns("two");
});

test("a checkout of many files, which also takes the folder away and brings it back, ends at what it holds", async () => {
  await using rho = await watched();
  const env = { ...rho.env, GIT_CONFIG_GLOBAL: "/dev/null" };
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
      cwd: rho.root,
      env,
      stdio: "pipe",
    });
  const names = ["a", "b", "c", "d", "e"];
  git("init", "-b", "empty");
  git("commit", "--allow-empty", "-m", "empty");
  for (const branch of ["one", "two"]) {
    git("checkout", "-b", branch);
    for (const name of names) rho.save(`${name}/index.ts`, says(branch, name));
    git("add", ".rho");
    git("commit", "-m", branch);
  }
  for (const name of names) await rho.returns("two", name);
  git("checkout", "one");
  for (const name of names) await rho.returns("one", name);
  git("checkout", "empty");
  await rho.complains("missing_folder");
  expect(await rho.call("a")).toEqual({ ok: true, output: "one" });
  git("checkout", "two");
  for (const name of names) await rho.returns("two", name);
  expect(await rho.reasons()).not.toContain("removed");
});

test("a folder that is made after the watch began is watched", async () => {
  await using rho = await startRho({ ".git/HEAD": "" });
  rmSync(join(rho.root, ".rho"), { recursive: true });
  await using watcher = await rho.open({ watch: true, approve: "all" });
  mkdirSync(rho.plugins, { recursive: true });
  for (const word of ["one", "two"]) {
    rho.save("greet.ts", says(word));
    await eventually(async () => expect(await watcher.call("greet")).toEqual({ ok: true, output: word }));
  }
});

test("deleting a plugin is a proposal like any other, which putting it back withdraws", async () => {
  await using rho = await watched({ approve: "ask" });
  await rho.install("greet", 'return "hi";');
  const waiting = (proposal) => eventually(async () => expect((await rho.status()).proposal).toEqual(proposal));
  rmSync(rho.file);
  await waiting(expect.objectContaining({ plugins: ["greet"] }));
  rho.save("greet.ts", says("hi"));
  await waiting(null);
  rmSync(rho.file);
  await waiting(expect.objectContaining({ plugins: ["greet"] }));
  expect(await rho.call("greet")).toEqual({ ok: true, output: "hi" });
  const { digest, changes } = await rho.review();
  expect(changes).toMatchObject([{ plugin: "greet", from: "1.0.0", to: null }]);
  await rho.approve({ digest });
  expect(await rho.call("greet")).toMatchObject({ error: { code: "unknown_tool" } });
});

test("two watchers of one folder make one generation for each save", async () => {
  await using rho = await watched();
  await using _other = await rho.open({ watch: true, approve: "all" });
  for (const word of ["one", "two", "three"]) {
    rho.save("greet.ts", says(word));
    await rho.returns(word);
  }
  await rho.propose();
  expect(await rho.status()).toMatchObject({ generation: 3, proposal: null });
});
