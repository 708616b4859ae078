// What the npm scripts run. On a fresh clone, under any Node from 20 on, it sets up what a task needs and then runs it.
import { existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { isatty } from "node:tty";
import { becomeProgram, exitOnFailure, runStep, SetupError } from "../bin/child.js";
import { chooseNode } from "../bin/node.js";
import { buildIfStale, CLEAN_STAMP, install, installIfStale, isBuilt, ROOT } from "./fresh.js";

/** @type {Record<string, { command: string[], before?: string[], needsBuild?: true }>} */
const TASKS = {
  start: { command: [join(ROOT, "bin/start.js")], needsBuild: true },
  test: { command: ["node_modules/.bin/vitest", "run"] }, // Its set-up builds, unless only unit tests run.
  "test:install": { command: ["node_modules/.bin/vitest", "run", "--config", "test/install/vitest.config.ts"] },
  "test:peers": { command: ["node_modules/.bin/vitest", "run", "--config", "test/peers/vitest.config.ts"] },
  "test:packages": { command: ["node_modules/.bin/vitest", "run", "--config", "test/compat/vitest.config.ts"] },
  bench: { command: ["bench/run.ts"], needsBuild: true },
  "bench:review": { command: ["bench/review/run.ts"], needsBuild: true },
  soak: { command: ["test/durability/soak.ts"], needsBuild: true },
  build: { command: ["scripts/build.js"] },
  lint: { command: ["node_modules/.bin/biome", "ci", "--error-on-warnings", "."] },
  format: { command: ["node_modules/.bin/biome", "check", "--write", "."] },
  typecheck: {
    before: ["node_modules/.bin/tsc"],
    command: ["node_modules/.bin/tsc", "--project", "frontends/console/page"],
  },
  "check-imports": { command: ["scripts/check-imports.js"] },
};

/**
 * npm runs this in the middle of an install or a pack, so it makes do with the running Node. For an install from git
 * it runs more than once.
 * @returns {Promise<void>}
 */
async function prepare() {
  if (isBuilt(CLEAN_STAMP)) return;
  if (!existsSync(join(ROOT, "node_modules/esbuild"))) await install(process.env);
  return becomeProgram(process.execPath, ["scripts/build.js", "--clean"], { cwd: ROOT });
}

/**
 * @param {string} name
 * @param {string[]} args
 * @returns {Promise<void>}
 */
async function run(name, args) {
  if (name === "prepare") return prepare();
  const task = TASKS[name];
  if (!task) throw new SetupError(`There is no task "${name}". Use one of: ${Object.keys(TASKS).join(", ")}.`);

  const node = await chooseNode(process.env);
  const env = { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH };
  await installIfStale(env);
  if (task.needsBuild) await buildIfStale(node);
  if (task.before) await runStep(node, task.before, { cwd: ROOT, env });
  if (name !== "start") return becomeProgram(node, [...task.command, ...args], { cwd: ROOT, env });

  // The user's own commands inherit rho's PATH, so it stays as it was. npm notes in INIT_CWD where it was typed.
  const rhoArgs = args.length > 0 || (isatty(0) && isatty(1)) ? args : ["demo"];
  return becomeProgram(node, [...task.command, ...rhoArgs], { cwd: process.env.INIT_CWD });
}

const [name = "", ...args] = process.argv.slice(2);
await run(name, args).catch(exitOnFailure);
