// Uses of node:child_process that must give the same in a plugin as in Node. Each starts as few programs as it can.
import { exec, execFile, execFileSync, execSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

const pick = (object, ...names) => names.map((name) => object[name] ?? null);

function listEvents(child) {
  const events = [];
  for (const name of ["spawn", "exit", "close"]) child.on(name, (...values) => events.push([name, ...values]));
  child.on("error", (error) => events.push(["error", error.name, error.code, error.syscall ?? null]));
  return new Promise((resolve) => child.on("close", () => resolve(events)));
}

export const CASES = {
  "a line with a pipe, a cwd, variables and input"() {
    const env = { ...process.env, GREETING: "a b", words: "x" };
    return execSync('cat - a.txt | tr a-z A-Z && echo "$GREETING" 2>&1', { cwd: "src", env, input: "é" }).toString();
  },
  "a failure has Node's fields, and 137 is a status"() {
    try {
      execFileSync("sh", ["-c", "echo out; echo err >&2; exit 137"], { encoding: "utf8", stdio: "pipe" });
    } catch (error) {
      return pick(error, "message", "status", "signal", "stdout", "stderr", "output");
    }
  },
  "a signal is not a status"() {
    return pick(spawnSync("sh", ["-c", "kill -9 $$"], { encoding: "utf8" }), "status", "signal", "stderr");
  },
  "timeout and maxBuffer, synchronously"() {
    const results = [spawnSync("sleep", ["60"], { timeout: 50 }), spawnSync("yes", { maxBuffer: 1000 })];
    return results.map(({ error, signal }) => [error.code, error.message, signal]);
  },
  async "a program or a cwd that is missing"() {
    const { error } = spawnSync("cat", { cwd: "nowhere" });
    return [pick(error, "code", "errno", "message"), await listEvents(spawn("no-such-program"))];
  },
  async "promises, maxBuffer and an abort, side by side"() {
    const stop = new AbortController();
    const aborted = promisify(execFile)("sleep", ["60"], { signal: stop.signal });
    aborted.child.on("spawn", () => stop.abort());
    const all = await Promise.allSettled([
      promisify(exec)("echo out; echo err >&2; exit 3"),
      aborted,
      promisify(exec)("yes", { maxBuffer: 4 }),
    ]);
    return all.map(({ reason }) => pick(reason, "name", "code", "stdout", "message"));
  },
  async "a conversation, and a signal that is handled"() {
    const child = spawn("sh", ["-c", 'trap "echo bye; exit 7" TERM; while read -r line; do echo "got $line"; done']);
    const events = listEvents(child);
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    const replies = [];
    for (const word of ["one", "two"]) {
      child.stdin.write(`${word}\n`);
      replies.push((await lines.next()).value);
    }
    return [replies, child.kill(), (await lines.next()).value, await events, child.killed, child.kill()];
  },
  async "binary data flows through two programs, with backpressure"() {
    const [first, second] = [spawn("cat"), spawn("cksum", { stdio: ["pipe", "pipe", "ignore"] })];
    first.stdout.pipe(second.stdin);
    const block = Buffer.from(Array.from({ length: 65_536 }, (_, index) => index % 251));
    const sum = second.stdout.setEncoding("utf8").toArray();
    for (let count = 0; count < 100; count++) if (!first.stdin.write(block)) await once(first.stdin, "drain");
    first.stdin.end();
    return [(await sum).join(""), second.stderr];
  },
};
