// Runs a job's process from inside the watchdog: starts it, watches its memory, signals it, and ends all that it started.
import { type StdioOptions, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import type { Duplex } from "node:stream";
import { type Failure, toFailure } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { tryReadText } from "../../base/files.ts";
import { killGroup, sendSignal } from "../../base/processes.ts";
import type { Job, Report } from "./job.ts";
import { watchMemory } from "./memory.ts";
import { ProcessTree } from "./processes.ts";
import { openTerminal } from "./terminal.ts";

export interface Supervision {
  stop: AbortSignal;
  /** Called once the program runs, with the way to send it a signal. */
  onStart(kill: (signal: NodeJS.Signals) => void): void;
  /** Set if the command is wrapped by outer.ts. Called with the id of the process that has mounted the overlays. */
  onMounted?(pid: number): void;
}

/** Kills bubblewrap's child, the namespace's first process. Bubblewrap then exits only once all the others are dead. */
function killNamespace(bubblewrap: number | undefined, leader: number): void {
  const first = Number.parseInt(tryReadText(`/proc/${bubblewrap}/task/${bubblewrap}/children`) ?? "", 10);
  if (first > 0) sendSignal(first, "SIGKILL");
  else killGroup(leader); // Bubblewrap has no child yet, or this kernel doesn't list children.
}

/** Finds the process that has the id `inner` in the innermost PID namespace. */
function findInNamespace(tree: ProcessTree, inner: string): number | undefined {
  const listIds = (pid: number): string[] =>
    /^NSpid:\s(.*)/m.exec(tryReadText(`/proc/${pid}/status`) ?? "")?.[1]?.split("\t") ?? [];
  const all = tree.list().map(listIds);
  const depth = Math.max(...all.map((ids) => ids.length));
  return Number(all.find((ids) => ids.length === depth && ids.at(-1) === inner)?.[0]) || undefined;
}

const findSignalName = (number: number): NodeJS.Signals | undefined =>
  (Object.keys(constants.signals) as NodeJS.Signals[]).find((name) => constants.signals[name] === number);

export async function runToEnd(job: Job, { stop, onStart, onMounted }: Supervision): Promise<Report> {
  const [file, ...args] = job.argv;
  const { cwd, confinement, shell, memoryMb } = job;
  // An unconfined program has no PID namespace, so `ProcessTree` recognises its processes by `RHO_JOB`.
  const env = confinement ? job.env : { ...job.env, RHO_JOB: randomUUID() };
  using terminal = shell?.terminal ? openTerminal() : undefined;
  stop.throwIfAborted();
  const streams = terminal ? (["ignore", terminal.fd, terminal.fd] as const) : [0, 1, 2];
  const stdio: StdioOptions = onMounted ? [0, 1, "ignore", "pipe", 2] : [...streams, confinement ? "pipe" : "ignore"];
  const child = spawn(file, args, { cwd, env, detached: true, stdio });
  const closed = once(child, "close");
  const { pid } = child;
  if (pid === undefined) return closed.then(() => ({ type: "not_started" }));

  const tree = new ProcessTree(pid, confinement ? undefined : `RHO_JOB=${env.RHO_JOB}`);
  const hasNamespace = confinement?.helpers.bwrap !== undefined;
  const sent = new Set<NodeJS.Signals | undefined>();
  let bubblewrap = onMounted ? undefined : pid;
  let [hasStarted, hasExited, wasSignalled] = [false, false, false];
  let error: Failure | undefined;
  const killRest = (): void => (confinement ? killGroup(pid) : tree.kill());
  const kill = (): void => (hasNamespace ? killNamespace(bubblewrap, pid) : killRest());
  const start = (inner: string): void => {
    hasStarted = true;
    onStart((signal) => {
      const target = hasExited ? undefined : hasNamespace ? findInNamespace(tree, inner) : pid;
      if (target) sendSignal(target, signal);
      if (target) sent.add(signal);
    });
  };
  // The lines come from outer.ts and launcher.ts. Once the program runs it could write some too, so they are not read.
  const reports = (child.stdio[3] as Duplex | null)?.on("error", () => {});
  const lines = reports && createInterface(reports).on("error", () => {});
  lines?.on("line", (line) => {
    const [word, id = ""] = line.split(" ");
    if (hasStarted) wasSignalled = true;
    else if (word === "started") start(id);
    else if (word === "mounted" && onMounted) {
      bubblewrap = Number(id);
      if (orUndefined(() => onMounted(Number(id)) ?? true)) reports?.write("\n");
      else reports?.end();
    }
  });
  if (!confinement) start("");

  stop.addEventListener("abort", kill);
  const fail = (thrown: unknown): void => {
    error = toFailure(thrown, "exec_failed");
    kill();
  };
  const watch = memoryMb === undefined ? undefined : watchMemory(memoryMb, pid, tree, fail);
  child.on("exit", () => {
    hasExited = true;
    watch?.[Symbol.dispose]();
    stop.removeEventListener("abort", kill);
    killRest();
  });
  await closed;
  if (error) return { type: "failed", error };
  if (!hasStarted) return { type: "not_started" };
  const code = child.signalCode ? 128 + constants.signals[child.signalCode] : (child.exitCode ?? 1);
  const signal = findSignalName(code - 128);
  // Bash says nothing of SIGINT, SIGPIPE or, in some builds, SIGTERM.
  const isSignal = child.signalCode || wasSignalled || (hasNamespace && sent.has(signal));
  return { type: "ended", code, signal: isSignal ? signal : undefined };
}
