// The watchdog is a process that runs one command and cleans up after it. It is a separate process because sandbox-
// runtime has one configuration per process, takes over signals and blocks on helper programs, and because the clean-up
// must happen even if the host is killed. The program inherits its stdin, stdout and stderr.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync } from "node:fs";
import { enableCompileCache, flushCompileCache } from "node:module";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { errorMessage, type Failure, toFailure } from "../../base/errors.ts";
import { removeTree } from "../../base/files.ts";
import { INSTALLATION } from "../../base/installation.ts";
import { killGroup } from "../../base/processes.ts";
import { codeCacheDir } from "../../bin/locate.js";
import { installGitView } from "./git-view.ts";
import type { HostReply, HostRequest, Job, PrivateFolders, Report } from "./job.ts";
import { watchMemory } from "./memory.ts";
import { MountPoints } from "./mount-points.ts";
import { ProcessTree } from "./processes.ts";
import { ProtectedPaths } from "./protected.ts";
import { openTerminal } from "./terminal.ts";
import { WatchedPaths } from "./watched.ts";
import { type CheckHost, wrap } from "./wrap.ts";

const WATCH_MS = 100;

/** The script to spawn as a watchdog. Import this file only with `import()`, so that the build keeps it separate. */
export const WATCHDOG: string = import.meta.filename;

/** Kills bubblewrap's child, the namespace's first process. Bubblewrap then exits only once all the others are dead. */
function killNamespace(bubblewrap: number): void {
  try {
    const first = Number.parseInt(readFileSync(`/proc/${bubblewrap}/task/${bubblewrap}/children`, "utf8"), 10);
    process.kill(first, "SIGKILL");
  } catch {
    killGroup(bubblewrap); // Bubblewrap has no child yet, or this kernel doesn't list children.
  }
}

async function runToEnd(job: Job, stop: AbortSignal): Promise<Report> {
  const [file, ...args] = job.argv;
  const { cwd, confinement, shell, memoryMb } = job;
  // An unconfined program has no PID namespace, so `ProcessTree` recognises its processes by `RHO_JOB`.
  const env = confinement ? job.env : { ...job.env, RHO_JOB: randomUUID() };
  using terminal = shell?.terminal ? openTerminal() : undefined;
  stop.throwIfAborted();
  const streams = terminal ? (["ignore", terminal.fd, terminal.fd] as const) : [0, 1, 2];
  const child = spawn(file, args, { cwd, env, detached: true, stdio: [...streams, confinement ? "pipe" : "ignore"] });
  let started = !confinement;
  child.stdio[3]?.on("data", () => {
    started = true;
  });
  const { pid } = child;
  let error: Failure | undefined;
  if (pid !== undefined) {
    const tree = new ProcessTree(pid, confinement ? undefined : `RHO_JOB=${env.RHO_JOB}`);
    const killRest = (): void => (confinement ? killGroup(pid) : tree.kill());
    const kill = (): void => (confinement?.helpers.bwrap ? killNamespace(pid) : killRest());
    stop.addEventListener("abort", kill);
    const fail = (thrown: unknown): void => {
      error = toFailure(thrown, "exec_failed");
      kill();
    };
    const watch = memoryMb === undefined ? undefined : watchMemory(memoryMb, pid, tree, fail);
    child.on("exit", () => {
      watch?.[Symbol.dispose]();
      stop.removeEventListener("abort", kill);
      killRest();
    });
  }
  await once(child, "close");
  if (error) return { type: "failed", error };
  const code = child.signalCode ? 128 + constants.signals[child.signalCode] : (child.exitCode ?? 1);
  return started ? { type: "ended", code } : { type: "not_started" };
}

/** Forwards each check of a network host to rho's own process, which alone knows what is allowed. */
function createHostChecker(): CheckHost {
  const waiting = new Map<number, (refusal: string | undefined) => void>();
  let lastId = 0;
  process.on("message", ({ id, refusal }: HostReply) => {
    waiting.get(id)?.(refusal);
    waiting.delete(id);
  });
  return (endpoint) =>
    new Promise((resolve) => {
      waiting.set(++lastId, resolve);
      process.send?.({ type: "host", id: lastId, ...endpoint } satisfies HostRequest, () => {});
    });
}

/** A plugin's program gets one folder as both its home and its temporary folder. It is removed afterwards. */
function createPrivateFolders(scratch: string): PrivateFolders {
  const [temp, sharedMemory] = [join(scratch, "tmp"), join(scratch, "shm")];
  for (const folder of [temp, sharedMemory]) mkdirSync(folder);
  return { home: temp, temp, sharedMemory };
}

async function perform(job: Job, stop: AbortSignal): Promise<Report> {
  const { confinement, shell, asUser } = job;
  using cleanup = new DisposableStack();
  if (asUser) {
    cleanup.adopt(asUser.scratch, removeTree);
    return await runToEnd(job, stop);
  }
  const shared = realpathSync(tmpdir());
  const scratch = cleanup.adopt(mkdtempSync(join(shared, "rho-run-")), removeTree);
  const folders = { ...(shell?.folders ?? createPrivateFolders(scratch)), own: join(scratch, "own") };
  mkdirSync(folders.own);
  const { home, temp } = folders;
  const git = job.git && (await installGitView(job.git, home, temp));
  const variables = { HOME: home, TMPDIR: temp, ...git, ...shell?.variables };
  if (!confinement) return await runToEnd({ ...job, env: { ...job.env, ...variables } }, stop);

  const mountPoints = cleanup.use(new MountPoints(shared));
  for (const folder of confinement.rules.writable) mountPoints.hold(folder);
  const guarded = new ProtectedPaths(confinement.rules, mountPoints);
  // sandbox-runtime leaves files in the working directory, HOME and TMPDIR, so all three point at a scratch folder.
  process.chdir(folders.own);
  Object.assign(process.env, { HOME: folders.own, TMPDIR: folders.own });
  // keys.ts is loaded only for a plugin's program, so that it doesn't delay a shell command.
  const keys = confinement.rules.readableKeys
    ? (await import("./keys.ts")).hideKeys(confinement.rules, job.env, folders.own)
    : { hidden: [], copies: new Map() };
  const setting = { readOnly: guarded.paths, keys, folders, variables };
  const wrapped = await wrap(job, confinement, setting, createHostChecker()).catch(errorMessage);
  if (typeof wrapped === "string") return { type: "not_started", reason: wrapped };
  cleanup.use(wrapped);
  const watched = new WatchedPaths(confinement.rules);
  const caught = new AbortController();
  cleanup.use(setInterval(() => watched.hasChanged() && caught.abort(), WATCH_MS));
  const confined = { ...job, argv: wrapped.argv, env: wrapped.env, cwd: folders.own };
  const report = await runToEnd(confined, AbortSignal.any([stop, caught.signal]));
  watched.restore();
  guarded.restore();
  return report;
}

function serve(): void {
  enableCompileCache(codeCacheDir(INSTALLATION));
  const stop = new AbortController();
  // "disconnect" fires however the host dies. If the host is already dead, Node never delivers the job.
  for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, () => stop.abort());
  process.once("message", async (job: Job) => {
    const report = await perform(job, stop.signal).catch(
      (error): Report => ({ type: "failed", error: toFailure(error, "exec_failed") }),
    );
    flushCompileCache(); // Node would flush it at exit, but the kill below skips that.
    // Killing the watchdog's whole process group also ends the socat processes that sandbox-runtime started.
    process.send?.(report, () => killGroup(process.pid));
  });
}

if (process.argv[1] === WATCHDOG) serve();
