// Makes 332d64e.tar.gz: a project, and the state that the released rho wrote for it. Run it on Node 24, in a clone that
// has the history: `node test/released/make.ts`. It builds that commit first, unless it is given a build's folder.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { startModel } from "../support/model.ts";
import { plugin, start } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { API_KEY, ARCHIVE, COMMIT, MADE_IN, paddedFiles, SECRET, startPadRegistry } from "./fixture.ts";

const REPOSITORY = join(import.meta.dirname, "../..");
const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, stdio: "inherit" });

function buildRelease(folder) {
  run(REPOSITORY, "git", "archive", "--output", join(folder, "source.tar"), COMMIT);
  run(folder, "tar", "-xf", "source.tar");
  run(folder, process.execPath, "scripts/run.js", "build");
  return folder;
}

await using cleanup = new AsyncDisposableStack();
const release = process.argv[2] ? resolve(process.argv[2]) : buildRelease(cleanup.use(scratch()).base);
mkdirSync(MADE_IN); // It fails if that folder is somebody else's.
cleanup.defer(() => rmSync(MADE_IN, { recursive: true }));
const root = join(MADE_IN, "project");
const env = { PATH: process.env.PATH, HOME: MADE_IN, RHO_HOME: join(MADE_IN, "home") };

async function rho(args, { input = undefined, fails = false, more = {} } = {}) {
  const command = [process.execPath, join(release, "bin/rho.js"), ...args, "--json"];
  const { status, stdout, stderr } = await start(command, { cwd: root, env: { ...env, ...more }, input }).done;
  assert.equal(status, Number(fails), `rho ${args.join(" ")}: ${stdout}${stderr}`);
  return JSON.parse(stdout);
}
const save = (files) => writeFiles(join(root, ".rho/plugins"), files);
const approve = async () => rho(["approve", "--digest", (await rho(["propose"])).proposal.digest]);
const call = (tool, input = {}, options = {}) => rho(["call", tool, JSON.stringify(input)], options);

const NOTES = `
        if (input.crash) throw new Error("crashed on " + input.crash);
        for (const [key, value] of Object.entries(input.set ?? {})) await call.storage.set(key, value as string);
        if (input.remove) await call.storage.delete(String(input.remove));
        console.log("called with", JSON.stringify(input));
        const all: Record<string, unknown> = {};
        for (const key of ["a", "b", "c", "é"]) all[key] = await call.storage.get(key);
        return all;`;
const notes = (version) => ({ "notes.ts": plugin("notes", NOTES, { version }) });

const registry = await startPadRegistry();
cleanup.defer(() => registry.close());
writeFiles(MADE_IN, { ".npmrc": `registry=${registry.url}\n` });

save({ ...notes("1.0.0"), ...paddedFiles, "sleeper.ts": plugin("sleeper", 'return "awake";') });
await approve();
await call("notes", { set: { a: "one", b: { kept: [1, 2] } } });
await call("padded");
save(notes("2.0.0"));
await approve();
await call("notes", { set: { a: "two", c: "new" } });
save(notes("3.0.0"));
await approve();
await call("notes", { set: { é: "three" }, remove: "b" });
await call("notes", { crash: "a private word" }, { fails: true });
await rho(["disable", "sleeper"]);

await rho(["secret", "set", "TOKEN"], { input: SECRET });
await rho(["hosts", "allow", "packages.example.org"]);
await rho(["login", "anthropic"], { input: API_KEY });
const model = cleanup.use(await startModel([{ calls: [{ tool: "padded" }] }, { text: "The codeword is quince." }]));
await rho(["Call padded, and pick a codeword."], {
  more: { ANTHROPIC_BASE_URL: model.anthropicEnv.ANTHROPIC_BASE_URL },
});

save({ "waiting.ts": plugin("waiting", 'return "approved at last";') });
await rho(["propose"]);
await rho(["policy", "same-permissions"]);

run(MADE_IN, "tar", "--sort=name", "--owner=0", "--group=0", "--numeric-owner", "-czf", ARCHIVE, "home", "project");
