// The watchdog is a process that runs one command and cleans up after it. It is a separate process because sandbox-
// runtime has one configuration per process, takes over signals and blocks on helper programs, and because the clean-up
// must happen even if the host is killed. The program inherits its stdin, stdout and stderr.

import { setMaxListeners } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { flushCompileCache } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { errorMessage, type Failure, toFailure } from "../../base/errors.ts";
import { removeTree } from "../../base/files.ts";
import { killGroup } from "../../base/processes.ts";
import { runToEnd, type Supervision } from "./child.ts";
import { installGitView } from "./git-view.ts";
import type { HostMessage, Job, PrivateFolders, Question, Report, WatchdogMessage } from "./job.ts";
import { MountPoints } from "./mount-points.ts";
import { ProtectedPaths } from "./protected.ts";
import { WatchedPaths } from "./watched.ts";
import { type CheckHost, wrap } from "./wrap.ts";

const WATCH_MS = 100;

/** The script to spawn as a watchdog. Import this file only with `import()`, so that the build keeps it separate. */
export const WATCHDOG: string = import.meta.filename;

const send = (message: WatchdogMessage, then = (): void => {}): void => void process.send?.(message, then);

let lastQuestion = 0;

/** Puts a question to rho's own process, which alone knows what is allowed. Resolves to its refusal, if any. */
function ask(question: Question, stop: AbortSignal): Promise<Failure | undefined> {
  const id = ++lastQuestion;
  const { promise, resolve } = Promise.withResolvers<Failure | undefined>();
  const listen = (message: HostMessage): void => {
    if (message.type === "answer" && message.id === id) resolve(message.refusal);
  };
  const giveUp = (): void => resolve({ code: "cancelled", message: "The command was stopped." });
  if (stop.aborted) giveUp();
  stop.addEventListener("abort", giveUp);
  process.on("message", listen);
  send({ ...question, id });
  return promise.finally(() => {
    stop.removeEventListener("abort", giveUp);
    process.off("message", listen);
  });
}

const onStart: Supervision["onStart"] = (kill) => {
  process.on("message", (message: HostMessage) => message.type === "signal" && kill(message.name));
  send({ type: "started" });
};

/** A plugin's program gets one folder as both its home and its temporary folder. It is removed afterwards. */
function createPrivateFolders(scratch: string): PrivateFolders {
  const [temp, sharedMemory] = [join(scratch, "tmp"), join(scratch, "shm")];
  for (const folder of [temp, sharedMemory]) mkdirSync(folder);
  return { home: temp, temp, sharedMemory };
}

async function perform(given: Job, stop: AbortSignal): Promise<Report> {
  // What only a plugin's program needs is loaded only for one, so that it doesn't delay a shell command.
  const plugins = given.program && (await import("./program.ts"));
  const job = plugins?.placeCallTemp(given) ?? given;
  const { confinement, shell, program, asUser } = job;
  using cleanup = new DisposableStack();
  if (asUser) {
    cleanup.adopt(asUser.scratch, removeTree);
    return await runToEnd(job, { stop, onStart });
  }
  const shared = realpathSync(tmpdir());
  const scratch = cleanup.adopt(mkdtempSync(join(shared, "rho-run-")), removeTree);
  const folders = { ...(shell?.folders ?? createPrivateFolders(scratch)), own: join(scratch, "own") };
  mkdirSync(folders.own);
  const { home, temp } = folders;
  const git = job.git && (await installGitView(job.git, home, temp));
  plugins?.linkIntoHome(job, home);
  const variables = { HOME: home, TMPDIR: temp, ...git, ...(shell ?? program)?.variables };
  if (!confinement) return await runToEnd({ ...job, env: { ...job.env, ...variables } }, { stop, onStart });

  const mountPoints = cleanup.use(new MountPoints(shared));
  for (const folder of confinement.rules.writable) mountPoints.hold(folder);
  const guarded = new ProtectedPaths(confinement.rules, mountPoints);
  // sandbox-runtime leaves files in the working directory, HOME and TMPDIR, so all three point at a scratch folder.
  process.chdir(folders.own);
  Object.assign(process.env, { HOME: folders.own, TMPDIR: folders.own });
  const keys = confinement.rules.readableKeys
    ? (await import("./keys.ts")).hideKeys(confinement.rules, job.env, folders.own)
    : { hidden: [], copies: new Map() };
  const setting = { readOnly: guarded.paths, keys, folders, variables };
  const checkHost: CheckHost = async (endpoint) => (await ask({ type: "host", ...endpoint }, stop))?.message;
  const wrapped = await wrap(job, confinement, setting, checkHost).catch(errorMessage);
  if (typeof wrapped === "string") return { type: "not_started", reason: wrapped };
  cleanup.use(wrapped);
  const watched = new WatchedPaths(confinement.rules);
  const caught = new AbortController();
  cleanup.use(setInterval(() => watched.hasChanged() && caught.abort(), WATCH_MS));
  const supervision = { stop: AbortSignal.any([stop, caught.signal]), onStart };
  const restore = (): void => {
    watched.restore();
    guarded.restore();
  };
  if (plugins && confinement.helpers.bwrap) {
    const context = { wrapped, scratch, folders, mountPoints, guarded: guarded.paths, restore, ask };
    return await plugins.runWithMounts(job, confinement, context, supervision);
  }
  const report = await runToEnd({ ...job, argv: wrapped.toArgv([]), env: wrapped.env, cwd: folders.own }, supervision);
  restore();
  return report.type === "ended" && program?.view ? { ...report, lackedView: true } : report;
}

function serve(): void {
  const stop = new AbortController();
  setMaxListeners(0, process, stop.signal);
  // "disconnect" fires however the host dies. If the host is already dead, Node never delivers the job.
  for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, () => stop.abort());
  process.once("message", async (job: Job) => {
    const report = await perform(job, stop.signal).catch(
      (error): Report => ({ type: "failed", error: toFailure(error, "exec_failed") }),
    );
    flushCompileCache(); // Node would flush it at exit, but the kill below skips that.
    // Killing the watchdog's whole process group also ends the socat processes that sandbox-runtime started.
    send(report, () => killGroup(process.pid));
  });
}

if (process.argv[1] === WATCHDOG) serve();
