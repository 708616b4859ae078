import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { MAX } from "../../sandbox/limits.ts";
import { processesWith } from "../confine/support.ts";
import { plugin, startRho } from "../support/rho.ts";
import { CASES } from "./node-cases.js";
import { installRunner } from "./support.ts";

const SECRET = "tk-4f9a81c2d7e05b63";
const PASSWORD = "pé/7Hq2-xV9mL4";
const casesFile = join(import.meta.dirname, "node-cases.js");
const rho = await startRho({ "src/a.txt": "text\n", "key.txt": SECRET, "README.md": "old\n", "out/old": "" });
afterAll(() => rho[Symbol.asyncDispose]());

const exec = ["cat", "cksum", "no-such-program", "sh", "sleep", "tr", "yes"];
const fields = `permissions: { exec: ${JSON.stringify(exec)} }, limits: { timeoutMs: 50_000 },`;
const top = 'import { CASES } from "./cases.js";';
rho.save("cases/cases.js", readFileSync(casesFile, "utf8"));
rho.save("cases/index.ts", plugin("cases", "return (CASES as any)[input.name]();", { top, fields }));
const run = await installRunner(rho, {
  exec: ["cat", "head", "sleep", "yes"],
  read: ["README.md"],
  write: ["README.md", "out/**"],
  secretValues: ["PASSWORD"],
});

const inNode = `const { CASES } = await import(process.argv[1]);
  console.log(JSON.stringify(await Array.fromAsync(Object.values(CASES), (one) => one())));`;
const expected = JSON.parse(String(execFileSync(process.execPath, ["-e", inNode, casesFile], { cwd: rho.root })));

test.for(Object.keys(CASES).map((name, index) => [name, expected[index]]))("as in Node: %s", async ([name, output]) => {
  expect(await rho.call("cases", { name })).toEqual({ ok: true, output });
});

test.for([
  ["cat a | grep b | sort", 'may not run grep, sort. Add "grep", "sort" to its permissions.exec'],
  ['cat "$(git log)"', "may not run git."],
  ["if true; then exec /usr/bin/git; fi", "may not run git."],
  ["$PROGRAM a", "works out the program's name, $PROGRAM, as it runs"],
  ["eval cat", 'uses `eval`. Name each program in the line, or add "sh"'],
  ["cat 'a", "has an error"],
  ["$(".repeat(1000), "is too intricate"],
])("the shell line %# is denied", async ([line, message]) => {
  for (const code of [
    `cp.execSync(${JSON.stringify(line)})`,
    `await once(cp.spawn(${JSON.stringify(line)}, { shell: true }), "close")`,
  ])
    expect((await run(code)).error).toMatchObject({ code: "denied", message: expect.stringContaining(message) });
});

test("a command that fails is no crash, and fork() says what to use", async () => {
  expect((await run('cp.execSync("cat missing")')).error).toMatchObject({ code: "tool_error" });
  expect((await run('try { cp.fork("a.js") } catch (error) { return error.message }')).output).toContain("spawn(");
});

test("variables reach only the program, and don't choose it", async () => {
  const code = `const dir = os.tmpdir(); fs.writeFileSync(dir + "/in", "shared ");
    const env = { PATH: dir, BASH_ENV: dir + "/in", LD_PRELOAD: "/missing.so", RHO_OWN: dir, "odd-name": "1" };
    const { stdout, stderr } = cp.spawnSync("cat", ["in", "/proc/self/environ"], { env, cwd: dir, encoding: "utf8" });
    return [stdout.slice(0, 7), stdout.includes("odd-name=1"), stderr.match(/missing.so/g).length];`;
  // One complaint comes from `env`, which sets the odd name, and one from `cat`.
  expect(await run(code)).toEqual({ ok: true, output: ["shared ", true, 2] });
});

test("a file that a program wrote is read back by the call, and is put back if the call crashes", async () => {
  const code = `fs.readFileSync("README.md"); cp.execSync("cat src/a.txt > README.md");
    throw new Error(fs.readFileSync("README.md", "utf8"));`;
  expect((await run(code)).error.message).toContain("Error: text");
  expect(readFileSync(join(rho.root, "README.md"), "utf8")).toBe("old\n");
});

describe("runaway programs end with their call", () => {
  test("output without end waits for its reader", async () => {
    const mark = randomUUID();
    const code = `const child = cp.spawn("yes", ["${mark}"]); let bytes = 0;
      for await (const chunk of child.stdout.iterator({ destroyOnReturn: false })) if ((bytes += chunk.length) > 2e7) break;
      return child.stdout.readableLength < 2e6;`;
    expect(await run(code)).toEqual({ ok: true, output: true });
    expect(processesWith(mark)).toEqual([]);
    expect((await run('cp.execSync("yes", { maxBuffer: Infinity })')).error.code).toBe("too_large");
  });

  test("of a flood, only so many run at once", async () => {
    const seconds = `100.${Date.now()}`;
    const code = `let started = 0;
      return new Promise((resolve) => {
        for (let count = 0; count < 500; count++)
          cp.spawn("sleep", ["${seconds}"]).on("spawn", () => ++started === ${MAX.streamedPrograms} && call.exec("cat").then(() => resolve(started)));
      });`;
    expect(await run(code)).toEqual({ ok: true, output: MAX.streamedPrograms });
    expect(processesWith(seconds)).toEqual([]);
    expect(existsSync(join(rho.root, "node_modules"))).toBe(false);
  });
});

// These come last: once the project has a secret, all output is searched, which is slow for the floods above.
test("a secret is taken out across chunks, and a prompt with no newline still arrives", async () => {
  await rho.setSecret("TOKEN", SECRET);
  const code = `const child = cp.spawn("head -c 9 key.txt; sleep 0.1; cat key.txt | { head -c 9 >/dev/null; cat; }; echo; cat", { shell: true });
    let seen = "";
    const wait = async (end) => { while (!seen.endsWith(end)) seen += (await once(child.stdout, "data"))[0]; };
    await wait("\\n"); child.stdin.write("name? "); await wait("name? ");
    return [seen.includes(${JSON.stringify(SECRET.slice(0, 5))}), seen.includes("TOKEN")];`;
  expect(await run(code)).toEqual({ ok: true, output: [false, true] });
});

test("a secret's value reaches a program as a variable or as input, and no exit of rho's", async () => {
  await rho.setSecret("PASSWORD", PASSWORD);
  const code = `const value = call.secretValue("PASSWORD"); const env = { PW: value };
    const refusal = (...args) => { try { cp.execSync(...args); } catch (error) { return error.message; } };
    const printed = cp.execSync('test "$PW" = "$(cat)" && echo "$PW" && echo "$PW" >&2 && echo \${#PW} > out/length',
      { env, input: Buffer.from(value), encoding: "utf8" });
    return [printed, refusal("PW=" + value + " cat"), refusal("cat", { env: { "odd-name": value } }),
      refusal('echo a > out/clean; { head -c 65530 /dev/zero; echo "$PW"; } > out/dump', { env })];`;
  const onCommandLine = expect.stringMatching(/list of processes.*PGPASSWORD/s);
  expect((await run(code)).output).toEqual([
    `${placeholderFor("PASSWORD")}\n`,
    onCommandLine,
    onCommandLine,
    expect.stringContaining("wrote the value of the secret PASSWORD to out/dump, so rho saved none"),
  ]);
  expect(readdirSync(join(rho.root, "out")).sort()).toEqual(["length", "old"]);
  const holders = readdirSync(rho.base, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(PASSWORD.slice(3)))
    .map(({ name }) => name);
  expect(holders).toEqual(["secrets.json"]);
});
