// Runs 100 popular packages in plain Node and in a plugin, and compares the results. It downloads their latest versions,
// into the folder that TEST_PACKAGES names if they should be kept for the next run.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, inject, test } from "vitest";
import { Project } from "../../bench/project.ts";
import { startPostgres, startRedis } from "../sockets/databases.ts";
import { type Case, FILES } from "./packages/case.ts";
import { CODE } from "./packages/code.ts";
import { DATA } from "./packages/data.ts";
import { FILES_AND_DOCUMENTS } from "./packages/files.ts";
import { serveHttp, serveSmtp } from "./packages/servers.ts";
import { SERVICES } from "./packages/services.ts";

const CASES = { ...DATA, ...CODE, ...FILES_AND_DOCUMENTS, ...SERVICES };
/** TypeScript 7 is a native program, so this takes the last version in JavaScript. */
const RANGES: Record<string, string> = { typescript: "6" };

const scratch = mkdtempSync(join(tmpdir(), "rho-packages-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));
const [forNode, forProject] = [resolve(process.env.TEST_PACKAGES ?? scratch, "node"), join(scratch, "project")];
const run = promisify(execFile);

if (!existsSync(join(forNode, "package-lock.json"))) {
  mkdirSync(forNode, { recursive: true });
  writeFileSync(join(forNode, "package.json"), "{}");
  const wanted = Object.keys(CASES).map((name) => `${name}@${RANGES[name] ?? "latest"}`);
  await run("npm", ["install", "--ignore-scripts", "--legacy-peer-deps", ...wanted], { cwd: forNode });
}
const readVersion = (name: string): string =>
  JSON.parse(readFileSync(join(forNode, "node_modules", name, "package.json"), "utf8")).version;

const postgres = await startPostgres(inject("pathWithDatabases"), "password");
const redis = await startRedis(inject("pathWithDatabases"));
const login = {
  host: "127.0.0.1",
  port: postgres.port,
  user: "app",
  password: "password",
  database: "postgres",
  ssl: { ca: postgres.cert },
};
const input = { http: await serveHttp(), smtp: await serveSmtp(), redis: redis.port, postgres: login };
const PERMISSIONS = {
  net: [input.http, input.smtp, redis.port, postgres.port].map((port) => `127.0.0.1:${port}`),
  exec: ["git"],
};

async function createProject(): Promise<Project> {
  rmSync(forProject, { recursive: true, force: true });
  const project = new Project({}, forProject);
  for (const [path, text] of Object.entries(FILES)) project.write(path, text);
  const commit = "git init -qb main && git add . && git -c user.name=A -c user.email=a@example.com commit -qm First";
  await run("sh", ["-c", commit], { cwd: project.root });
  return project;
}

const toFunction = ({ imports, body }: Case): string => `${imports}\nasync function use(input) {\n${body}\n}\n`;

async function runInNode(example: Case): Promise<unknown> {
  const [script, result] = [join(forNode, `case-${process.pid}.mjs`), join(scratch, "result.json")];
  const save = `process.getBuiltinModule("fs").writeFileSync(${JSON.stringify(result)}, JSON.stringify(await use(${JSON.stringify(input)})));`;
  writeFileSync(script, toFunction(example) + save);
  await run(process.execPath, [script], { cwd: (await createProject()).root, timeout: 60_000 });
  return JSON.parse(readFileSync(result, "utf8"));
}

/** The plugin has the default limits of time and memory. */
async function runInPlugin(name: string, example: Case): Promise<unknown> {
  const project = await createProject();
  const dependencies = Object.fromEntries([name, ...(example.also ?? [])].map((one) => [one, readVersion(one)]));
  const { needs } = example;
  const permissions = { read: ["**", "**/.*"], write: ["out/**"], ...(needs && { [needs]: PERMISSIONS[needs] }) };
  project.write(".rho/plugins/sample/package.json", JSON.stringify({ dependencies }));
  project.write(
    ".rho/plugins/sample/index.js",
    `import { defineCapability } from "rho:plugin";\n${toFunction(example)}
export default defineCapability({
  name: "sample", version: "1.0.0", description: "Uses a package", permissions: ${JSON.stringify(permissions)},
  setup: (ctx) => ctx.tool({
    name: "sample", description: "Uses a package", parameters: { type: "object" }, examples: [{ input: {}, output: "" }],
    run: async (input) => (input.http ? JSON.stringify(await use(input)) : ""),
  }),
});`,
  );
  await using rho = await project.open();
  const { proposal, problems } = await rho.propose();
  if (!proposal) throw new Error(problems.map(({ message }) => message).join("\n"));
  await rho.approve({ digest: proposal.digest });
  const result = await rho.call("sample", input);
  if (!result.ok) throw new Error(result.error.message);
  return JSON.parse(String(result.output));
}

test.each(Object.entries(CASES))("%s gives what it gives in Node", async (name, example) => {
  const expected = await runInNode(example);
  expect(await runInPlugin(name, example)).toEqual(expected);
});
