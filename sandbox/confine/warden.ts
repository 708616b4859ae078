// The warden is a process that runs one command and tidies up after it. It is a process of its own because
// sandbox-runtime has one configuration for each process, takes over signals and blocks on helper programs, and
// because someone must outlive a host that is killed. The program inherits its stdin, stdout and stderr.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { failureOf, messageOf } from "../../kernel/errors.ts";
import { Holds } from "./holds.ts";
import type { Job, Report } from "./job.ts";
import { killGroup } from "./kill.ts";
import { ProtectedPaths } from "./protected.ts";
import { wrap } from "./wrap.ts";

/** This file, or the chunk that it is built into. Import it dynamically only, so that it stays a chunk of its own. */
export const WARDEN: string = import.meta.filename;

/** Ending bubblewrap's child, the first process of the namespace, makes bubblewrap exit only once all in it are dead. */
function killNamespace(bubblewrap: number): void {
  try {
    const first = Number.parseInt(readFileSync(`/proc/${bubblewrap}/task/${bubblewrap}/children`, "utf8"), 10);
    process.kill(first, "SIGKILL");
  } catch {
    killGroup(bubblewrap); // It has no child yet, or this kernel doesn't list them.
  }
}

async function runToEnd({ argv: [file, ...args], cwd, env, confinement }: Job, stop: AbortSignal): Promise<Report> {
  stop.throwIfAborted();
  const child = spawn(file, args, { cwd, env, detached: true, stdio: [0, 1, 2, confinement ? "pipe" : "ignore"] });
  let started = !confinement;
  child.stdio[3]?.on("data", () => {
    started = true;
  });
  const { pid } = child;
  if (pid !== undefined) {
    const kill = (): void => (confinement?.helpers.bwrap ? killNamespace(pid) : killGroup(pid));
    stop.addEventListener("abort", kill);
    child.on("exit", () => {
      stop.removeEventListener("abort", kill);
      killGroup(pid);
    });
  }
  await once(child, "close");
  const code = child.signalCode ? 128 + constants.signals[child.signalCode] : (child.exitCode ?? 1);
  return started ? { type: "ended", code } : { type: "not_started" };
}

/** A program may leave folders that their owner can't write, as Go does with its modules. */
function removeTree(folder: string): void {
  chmodSync(folder, 0o700);
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeTree(join(folder, entry.name));
  }
  rmSync(folder, { recursive: true, force: true });
}

async function perform(job: Job, stop: AbortSignal): Promise<Report> {
  using cleanup = new DisposableStack();
  const shared = realpathSync(tmpdir());
  const scratch = cleanup.adopt(mkdtempSync(join(shared, "rho-run-")), removeTree);
  const folders = { own: join(scratch, "own"), temp: join(scratch, "tmp") };
  for (const folder of Object.values(folders)) mkdirSync(folder);
  const { confinement } = job;
  if (!confinement)
    return await runToEnd({ ...job, env: { ...job.env, HOME: folders.temp, TMPDIR: folders.temp } }, stop);

  const holds = cleanup.use(new Holds(shared));
  for (const folder of confinement.rules.writable) holds.hold(folder);
  const guarded = new ProtectedPaths(confinement.rules, holds);
  // sandbox-runtime puts files in all three, and would leave them in the project if that were the working directory.
  process.chdir(folders.own);
  Object.assign(process.env, { HOME: folders.own, TMPDIR: folders.own });
  const wrapped = await wrap(job, confinement, guarded.paths, folders).catch(messageOf);
  if (typeof wrapped === "string") return { type: "not_started", reason: wrapped };
  cleanup.use(wrapped);
  const report = await runToEnd({ argv: wrapped.argv, env: wrapped.env, cwd: folders.own, confinement }, stop);
  guarded.restore();
  return report;
}

function serve(): void {
  const stop = new AbortController();
  // The channel closes when the host dies, however it dies. If it already has, Node drops the job.
  for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, () => stop.abort());
  process.once("message", async (job: Job) => {
    const report = await perform(job, stop.signal).catch(
      (error): Report => ({ type: "failed", error: failureOf(error, "exec_failed") }),
    );
    // The proxy's relays are in the warden's process group, and end with it.
    process.send?.(report, () => killGroup(process.pid));
  });
}

if (process.argv[1] === WARDEN) serve();
