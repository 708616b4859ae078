// Installs rho as a user does, outside the checkout, with the real npm and the real downloads.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, test } from "vitest";
import { cachedNode, identifyNode, programsOnPath } from "../../bin/node.js";
import { ROOT } from "../../scripts/fresh.js";
import { writeFiles } from "../setup/files.ts";

const scratch = mkdtempSync(join(tmpdir(), "rho-install-"));
const repository = join(scratch, "repository");
const nodes = {};
const sources = {};

/** The machine's settings for registries and proxies stay. Keys go, and so does what `npm run` added. */
const userEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(RHO_|ANTHROPIC_|OPENAI_|VITEST|GIT_|NODE_ENV$|npm_(?!config_registry$))|_API_KEY$/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(delimiter)
    .filter((folder) => !folder.includes("node_modules"))
    .join(delimiter),
  npm_config_prefer_offline: "true",
};

function run(cwd, env, program, ...args) {
  const running = promisify(execFile)(program, args, { cwd, env, maxBuffer: Infinity });
  running.child.stdin.end();
  return running.catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
}

async function nodeOfVersion(major) {
  const onPath = programsOnPath("node", process.env).map((node) => identifyNode(node, process.env));
  const found = onPath.find((node) => node?.version.startsWith(`${major}.`));
  return found?.path ?? cachedNode(major, `The installation test needs Node ${major}.`, process.env);
}

/** Commits the working tree, uncommitted changes included, to a repository of its own. */
async function copyCheckout() {
  const { stdout } = await run(ROOT, userEnv, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of stdout.split("\0")) {
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(repository, file));
  }
  const env = { ...userEnv, GIT_CONFIG_GLOBAL: "/dev/null" };
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "Copy"]]) {
    await run(repository, env, "git", ...args);
  }
}

beforeAll(async () => {
  for (const major of [20, 24]) nodes[major] = await nodeOfVersion(major);
  await copyCheckout();
  const { stdout } = await run(ROOT, userEnv, "npm", "pack", "--pack-destination", scratch);
  sources.tarball = join(scratch, stdout.trim().split("\n").at(-1));
  sources.git = `git+${pathToFileURL(repository)}`;
});

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test.for([
  { source: "git", major: 20, global: false },
  { source: "git", major: 24, global: false },
  { source: "tarball", major: 20, global: true },
  { source: "tarball", major: 24, global: false },
])("from $source under Node $major, the demo plays", async ({ source, major, global }, { expect }) => {
  const folder = join(scratch, `${source}-${major}`);
  const project = join(folder, "project");
  writeFiles(project, { "package.json": '{ "private": true, "type": "module" }' });
  const env = {
    ...userEnv,
    PATH: dirname(nodes[major]) + delimiter + userEnv.PATH,
    RHO_HOME: join(folder, "home"),
    RHO_CACHE: join(scratch, `cache-${major}`),
  };
  const inProject = (...command) => run(project, env, ...command);
  expect((await inProject("node", "--version")).stdout).toMatch(`v${major}.`);

  const prefix = join(folder, "global");
  mkdirSync(prefix);
  await inProject("npm", "install", ...(global ? ["--global", "--prefix", prefix] : []), sources[source]);
  const installed = join(global ? join(prefix, "lib") : project, "node_modules/rho-runtime");
  const rho = global ? join(prefix, "bin/rho") : join(project, "node_modules/.bin/rho");

  const demo = await inProject(rho, "demo");
  expect(demo.stdout).toContain("The demo is over");
  for (const file of ["docs/reference/install.md", "sandbox/contract.d.ts"])
    expect(existsSync(join(installed, file))).toBe(true);
  expect(readFileSync(join(installed, "dist/THIRD-PARTY.md"), "utf8")).toMatch(/## typebox [^#]+Copyright/);
  if (major === 20) return;

  expect(demo.stderr).not.toContain("Setting up");
  writeFiles(project, { "use.ts": 'import { createRho } from "rho-runtime";\nconsole.log(typeof createRho);' });
  expect((await inProject("node", "use.ts")).stdout).toBe("function\n");
  const strictly = ["--noEmit", "--strict", "--module", "nodenext", "--target", "esnext", "--types", "node"];
  await inProject("node_modules/.bin/tsc", ...strictly, "use.ts");
});
