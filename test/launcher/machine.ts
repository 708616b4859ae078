// A machine for the launcher to run on: the real bin/, a CLI that reports what it sees, and package managers that
// download nothing.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { ROOT } from "../../scripts/fresh.js";
import { scratchFolder, writeFiles } from "../setup/files.ts";

const CLI = `
import { readFileSync, writeSync } from "node:fs";
const print = (value) => writeSync(1, JSON.stringify(value) + "\\n");
export async function main(args) {
  if (args[0] === "exit") process.exit(Number(args[1]));
  if (args[0] === "input") return print(readFileSync(0, "utf8"));
  if (args[0] === "spin") for (print("ready"); ; );
  if (args[0] !== "signals") return print({ args, pid: process.pid, cwd: process.cwd(), path: process.env.PATH });
  const seen = [];
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => print(seen.push(signal)));
  process.on("SIGUSR2", () => setImmediate(() => process.exit(print(seen) && 0)));
  process.stdin.resume();
  print("ready");
}`;

const ISOLATED_VM = '{ "name": "isolated-vm", "version": "7.0.2" }';

/** A fake for both npm and the conda clients. With HOLD set, each waits until that many have started. */
const PACKAGE_MANAGER = `#!${process.execPath}
const fs = require("node:fs"), { basename, dirname, join } = require("node:path");
const name = basename(process.argv[1]), args = process.argv.slice(2), { CALLS, FAIL, HOLD } = process.env;
fs.appendFileSync(CALLS, JSON.stringify({ name, args, cwd: process.cwd(), env: process.env }) + "\\n");
process.on("SIGINT", () => process.exit(1));
console.log("chatter from " + name);
const prefix = args[args.indexOf("--prefix") + 1], wanted = args.at(-1).split("@")[0];
const at = (path) => (fs.mkdirSync(dirname(join(prefix, path)), { recursive: true }), join(prefix, path));
const timer = setInterval(() => {
  if (fs.readFileSync(CALLS, "utf8").split("\\n").length <= Number(HOLD)) return;
  clearInterval(timer);
  if (name !== "npm") fs.symlinkSync(process.execPath, at("bin/node"));
  else if (wanted === "isolated-vm") fs.writeFileSync(at("node_modules/isolated-vm/package.json"), '${ISOLATED_VM}');
  else if (wanted.startsWith("node-")) fs.symlinkSync(process.execPath, at("node_modules/" + wanted + "/bin/node"));
  if (FAIL?.includes(name)) process.exit(3);
}, 1);`;

export function machine({ node = "20.20.2", tools = ["npm"], isolatedVm = true } = {}) {
  const folder = scratchFolder({
    "rho/package.json": '{ "type": "module" }',
    "rho/dist/cli.js": CLI,
    "project/.npmrc": "registry=http://127.0.0.1:1/",
    "version.cjs": `Object.defineProperty(process.versions, "node", { value: "${node}" });`,
    ...Object.fromEntries(tools.map((tool) => [`tools/${tool}`, PACKAGE_MANAGER])),
  });
  const [rho, project, cache, log] = ["rho", "project", "cache", "calls"].map((name) => join(folder, name));
  cpSync(join(ROOT, "bin"), join(rho, "bin"), { recursive: true });
  if (isolatedVm) writeFiles(rho, { "node_modules/isolated-vm/package.json": ISOLATED_VM });
  const path = join(folder, "tools");

  function launch(args, env = {}, entry = "bin/rho.js") {
    const child = spawn(process.execPath, ["--require", join(folder, "version.cjs"), join(rho, entry), ...args], {
      cwd: project,
      env: { PATH: path, HOME: folder, RHO_CACHE: cache, CALLS: log, HOLD: "0", ...env },
      detached: true, // A process group of its own, like a shell's job.
    });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) child[name].on("data", (data) => (output[name] += data));
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    onTestFinished(() => void child.kill("SIGKILL"));
    return {
      child,
      output,
      next: async () => JSON.parse((await lines.next()).value),
      /** Resolves once every process that shares the launcher's output has ended. */
      done: once(child, "close").then(([status, signal]) => ({ status, signal, ...output })),
    };
  }

  return {
    ...{ folder, rho, project, cache, path, launch },
    run: (args, env = {}, entry = undefined) => launch(args, env, entry).done,
    cached: () => (existsSync(cache) ? readdirSync(cache).sort() : []),
    calls: () => ((existsSync(log) && readFileSync(log, "utf8").match(/.+/g)) || []).map((line) => JSON.parse(line)),
  };
}
