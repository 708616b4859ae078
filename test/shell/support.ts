import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { findProject } from "../../app/project/project.ts";
import { createShell } from "../../app/wiring/shell.ts";
import { bash } from "../../capabilities/shell/bash.ts";
import { startRedacting } from "../agent/support.ts";
import { startProject } from "../confine/support.ts";

/** A scratch project with the tool `bash`. `optionsFor` gives the shell's options, from the project. */
export async function startShell(files = {}, optionsFor = (_project) => ({})) {
  const { [Symbol.dispose]: remove, ...at } = startProject(files, "my prôject");
  const project = findProject({ cwd: at.root, home: at.home }, at.env);
  mkdirSync(project.state, { recursive: true });
  const shell = createShell(project, { env: at.env, ...optionsFor(at) });
  const kernel = await startRedacting((text) => text.replaceAll("a-secret", "[secret]"), [bash(shell)]);
  const call = (command, { timeout = undefined, ...options } = {}) =>
    kernel.ctx.call("bash", { command, timeout }, options);
  return {
    ...at,
    shell,
    kernel,
    call,
    /** What a command printed, whatever its status. */
    async text(command, options = {}) {
      const result = await call(command, options);
      return result.ok ? result.output : result.error.message;
    },
    has: (path) => existsSync(join(at.root, path)),
    read: (path) => readFileSync(join(at.root, path), "utf8"),
    /** The user's own git, unconfined. */
    git: (...args) => execFileSync("git", args, { cwd: at.root, env: at.env, encoding: "utf8", stdio: "pipe" }),
    async [Symbol.asyncDispose]() {
      await kernel[Symbol.asyncDispose]();
      await shell[Symbol.asyncDispose]();
      remove();
    },
  };
}

/** Shell that prints the name of each of these commands that succeeds. */
export const trying = (commands) =>
  Object.entries(commands)
    .map(([name, command]) => `(${command}) >/dev/null 2>&1 && echo "did: ${name}"`)
    .join("\n")
    .concat("\necho tried");
