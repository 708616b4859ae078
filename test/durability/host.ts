import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { COMPILE_CACHE } from "../support/scratch.ts";
import { family } from "./processes.ts";

export type Host = Awaited<ReturnType<typeof startHost>>;

/** The library in a process of its own, which has not opened the project yet: `ask("start")` does that. */
export async function startHost({ root, env }, wrapper: string[] = []) {
  const { command, members } = family();
  const main = join(import.meta.dirname, "host-main.ts");
  const [program, ...args] = command(...wrapper, process.execPath, "--expose-gc", main);
  const child = spawn(program, args, {
    cwd: root,
    env: { ...env, ...COMPILE_CACHE },
    stdio: ["pipe", "pipe", "inherit"],
  });
  child.stdin.on("error", () => undefined);
  const closed = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  /** `undefined` once it is dead. */
  const next = async () => JSON.parse((await lines.next()).value ?? "null") ?? undefined;

  /** Resolves when the host has begun. */
  async function order(method: string, args: unknown[], dieAtStep?: number | string) {
    child.stdin.write(`${JSON.stringify({ method, args, dieAtStep })}\n`);
    await next();
  }

  /** Returns what the library's method did, and throws what it threw. */
  async function ask(method: string, ...args: unknown[]) {
    await order(method, args);
    const { value, error } = (await next()) ?? { error: { message: `The host died in ${method}.` } };
    if (error) throw Object.assign(new Error(error.message), error);
    return value;
  }

  await next();
  return {
    pid: child.pid,
    members,
    order,
    next,
    ask,
    async kill() {
      child.kill("SIGKILL");
      await closed;
    },
    async [Symbol.asyncDispose]() {
      child.stdin.end();
      await closed;
    },
  };
}
