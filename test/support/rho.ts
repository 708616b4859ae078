// rho as its users meet it: the library, and the built command.
import { spawn } from "node:child_process";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { createRho, type RhoOptions } from "../../app/index.ts";
import { scratch, writeFiles } from "./scratch.ts";

export const BIN = join(import.meta.dirname, "../../bin/rho.js");

interface PluginParts {
  version?: string;
  /** Statements before `export default`. */
  top?: string;
  /** More fields of the capability, such as `permissions: {...},`. */
  fields?: string;
  /** More statements in `setup`. */
  setup?: string;
  tool?: string;
}

/** A plugin with one tool, named like it, whose `run(input, call)` has this body. Its example always passes. */
export function plugin(name: string, body: string, parts: PluginParts = {}) {
  const { version = "1.0.0", top = "", fields = "", setup = "", tool = name.replaceAll("-", "_") } = parts;
  return `import { defineCapability, ToolError, Type } from "rho:plugin";
${top}
export default defineCapability({
  name: "${name}", version: "${version}", description: "A test", ${fields}
  setup(ctx) {
    ${setup}
    ctx.tool({
      name: "${tool}", description: "A test", parameters: { type: "object" },
      examples: [{ input: { example: true }, output: null }],
      async run(input, call) {
        if (input.example) return null;
        ${body}
      },
    });
  },
});
`;
}

/** Waits for something that another process or a watcher brings about. */
export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 40_000, interval: 25 });

/** A running program. On a `terminal`, its stdout has both streams. */
export function start(command: string[], { cwd, env, input = undefined, terminal = false }) {
  const line = command.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
  const [program, ...args] = terminal ? ["script", "-qefc", `exec ${line}`, "/dev/null"] : command;
  const child = spawn(program, args, { cwd, env: terminal ? { ...env, TERM: "xterm" } : env });
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (seen[name] += text));
  child.stdin.on("error", () => undefined);
  if (!terminal) child.stdin.end(input);
  const done = new Promise<{ status: number | null; stdout: string; stderr: string }>((resolve) =>
    child.on("close", (status) => resolve({ status, ...seen })),
  );
  let read = 0;
  return {
    child,
    seen,
    done,
    /** Waits for this text, after whatever was waited for last. */
    async sees(text: string) {
      await eventually(() => expect(seen.stdout.slice(read)).toContain(text));
      read = seen.stdout.indexOf(text, read) + text.length;
    },
    type: (keys: string) => child.stdin.write(keys),
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await done;
    },
  };
}

/** A scratch project, and ways to run the built command in it. */
export function project(files: Record<string, string | Uint8Array> = {}, name = undefined) {
  const folders = scratch(files, name);
  const begin = (args: string[], options = {}) =>
    start([process.execPath, BIN, ...args], { cwd: folders.root, env: folders.env, ...options });
  const cli = (...args: string[]) => begin(args).done;
  /** What `--json` printed, which must be one object and nothing else. */
  const json = async (...args: string[]) => JSON.parse((await cli(...args, "--json")).stdout);
  const save = (file: string, source: string) => writeFiles(folders.plugins, { [file]: source });
  return { ...folders, begin, cli, json, save };
}

/** The same, with the library open on it. */
export async function startRho(files: Record<string, string | Uint8Array> = {}, options: RhoOptions = {}) {
  const at = project(files);
  const open = (more: RhoOptions = {}) => createRho({ cwd: at.root, home: at.home, ...more });
  const rho = await open(options);
  /** Proposes the folder, which must have no problem, and approves. */
  async function approveAll() {
    const { proposal, problems } = await rho.propose();
    expect(problems).toEqual([]);
    return rho.approve({ digest: proposal.digest });
  }
  const { [Symbol.dispose]: remove, ...rest } = at;
  return {
    ...rest,
    ...rho,
    open,
    approveAll,
    install(name: string, body: string, parts: PluginParts = {}) {
      at.save(`${name}.ts`, plugin(name, body, parts));
      return approveAll();
    },
    async [Symbol.asyncDispose]() {
      await rho.close();
      remove();
    },
  };
}
