import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { findProgram } from "../../base/paths.ts";
import { execForPlugin } from "../../sandbox/effects/programs/exec.ts";
import { DEFAULT_LIMITS } from "../../sandbox/limits.ts";
import { NO_PERMISSIONS } from "../../sandbox/permissions.ts";
import { scratch } from "../support/scratch.ts";

/** A scratch project, and the way to run programs in it as a plugin with the given permissions. */
export function startProject(files = {}, name = undefined) {
  const project = scratch(files, name);
  mkdirSync(project.home);
  const bounds = { root: project.root, hidden: [project.home], readOnly: [project.plugins] };
  const optionsFor = ({
    read = [],
    write = [],
    net = [],
    sockets = [],
    toolchain = [],
    memoryMb = DEFAULT_LIMITS.memoryMb,
    ...rest
  } = {}) => ({
    plugin: {
      name: "probe",
      permissions: { ...NO_PERMISSIONS, read, write, net, sockets, toolchain },
      limits: { ...DEFAULT_LIMITS, memoryMb },
    },
    bounds,
    env: project.env,
    signal: new AbortController().signal,
    unconfined: false,
    confirm: async () => undefined,
    ...rest,
  });
  const exec = (program, args, { cwd, stdin, isShellLine, ...options } = {}) =>
    execForPlugin({ program, args, cwd, stdin, isShellLine }, optionsFor(options));
  return {
    ...project,
    bounds,
    optionsFor,
    exec,
    sh: (script, options) => exec("sh", ["-c", script], options),
    read: (path) => readFileSync(join(project.root, path), "utf8"),
    tree: () => readdirSync(project.root, { recursive: true }).sort(),
    /** An environment whose PATH has these programs alone. */
    envWith(...programs) {
      const bin = join(project.base, `bin-${programs.length}`);
      mkdirSync(bin);
      for (const one of programs) symlinkSync(findProgram(one, process.env, project.root), join(bin, one));
      return { ...project.env, PATH: bin };
    },
  };
}

/** The user's own git in a scratch project, unconfined. */
export function gitIn({ root, env }) {
  const identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"];
  return (...args) => execFileSync("git", [...identity, ...args], { cwd: root, env, encoding: "utf8", stdio: "pipe" });
}

/** A loopback server that responds with `text`, and counts its requests. */
export async function serve(text) {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.url);
    response.end(text);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  return { port, host: `127.0.0.1:${port}`, seen, [Symbol.dispose]: () => server.close().closeAllConnections() };
}

/** A process's command line, which is empty once the process has ended. */
export function commandLineOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
  } catch {
    return "";
  }
}

/** The command lines of the running processes that contain `text`. */
export const processesWith = (text) =>
  readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .map(commandLineOf)
    .filter((line) => line.includes(text));
