// A program that uses the built library. It reads one order a line, and answers when it begins and when it is done.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { createInterface } from "node:readline";
import { DatabaseSync, StatementSync } from "node:sqlite";
import { createRho } from "../../dist/index.js";

const { writeSync } = fs;
const say = (message) => writeSync(1, `${JSON.stringify(message)}\n`);

// A step is the moment before or after something that writes. A timer would seldom hit those inside a transaction.
let steps = 0;
/** Its number, or a pattern for the function that has just returned and its arguments. */
let fatalStep: number | string | undefined;
const step = () => ++steps === fatalStep && process.kill(process.pid, "SIGKILL");
for (const [owner, names] of [
  [DatabaseSync.prototype, ["exec"]],
  [StatementSync.prototype, ["run"]],
  [fs, ["openSync", "writeSync", "writeFileSync", "renameSync", "linkSync", "rmSync"]],
]) {
  for (const name of names) {
    const real = owner[name];
    owner[name] = function (...args) {
      step();
      const result = real.apply(this, args);
      step();
      if (typeof fatalStep === "string" && `${name} ${args}`.match(fatalStep)) process.kill(process.pid, "SIGKILL");
      return result;
    };
  }
}
syncBuiltinESMExports();

let rho: Awaited<ReturnType<typeof createRho>>;
const longLived = new AbortController();
const own = {
  async start() {
    rho = await createRho();
  },
  /** Calls a tool many times, a few at once, and counts the results by code. */
  async repeat(tool, times, atOnce = 1) {
    const counts = {};
    let made = 0;
    const caller = async () => {
      while (made < times) {
        const n = made++;
        const result = await rho.call(tool, { n }, n % 2 ? { signal: longLived.signal } : undefined);
        const code = result.ok ? "ok" : result.error.code;
        counts[code] = (counts[code] ?? 0) + 1;
      }
    };
    await Promise.all(Array.from({ length: atOnce }, caller));
    return counts;
  },
  /** Runs a program that sees the same mounts. */
  async run([program, ...args], input) {
    const { status, stdout, stderr } = spawnSync(program, args, { input, encoding: "utf8" });
    return { status, stdout, stderr };
  },
  async heapMb() {
    for (let round = 0; round < 3; round++) await globalThis.gc({ type: "major", execution: "async" });
    const { heapUsed, external } = process.memoryUsage();
    return (heapUsed + external) / 2 ** 20;
  },
};

say({ ready: true });
for await (const line of createInterface({ input: process.stdin })) {
  const { method, args, dieAtStep } = JSON.parse(line);
  say({ began: true });
  [steps, fatalStep] = [0, dieAtStep];
  const startedAt = performance.now();
  const outcome = await (own[method] ?? rho[method])(...args).then(
    (value) => ({ value }),
    ({ code, message }) => ({ error: { code, message } }),
  );
  fatalStep = undefined;
  say({ ...outcome, steps, ms: performance.now() - startedAt });
}
await rho?.close();
