// Runs a child program, forwarding signals and mirroring its exit status, in place of `execve`, which Node 20 lacks.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";

/** @typedef {import("node:child_process").SpawnOptions} SpawnOptions */

/** @type {NodeJS.Signals[]} */
const PASSED_ON = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR2"];

/** npm forwards a Ctrl-C that its script has already had. Repeats within this time are not passed to the child. */
const REPEAT_MS = 250;

/** A failure whose message names the cause and the remedy, so it is shown without a stack. */
export class SetupError extends Error {}

/** A signal stopped a set-up step. Callers clean up and exit, without trying another download source. */
export class Interrupted extends Error {
  /** @param {NodeJS.Signals} signal */
  constructor(signal) {
    super(`Interrupted by ${signal}.`);
    this.signal = signal;
  }
}

/**
 * Prints a message on stderr, because stdout is reserved for rho's `--json` and for MCP.
 * @param {string} text
 * @returns {void}
 */
export const say = (text) => void process.stderr.write(`rho: ${text}\n`);

/**
 * Detects whether a signal went to the whole process group, as Ctrl-C does, or to this process alone. Forwarding a
 * group signal would deliver it twice, but Node doesn't say which kind it got. So an idle `cat` waits in the group: a
 * group signal kills it, and after any other signal it still echoes.
 */
class GroupSignalDetector {
  #cat = this.#start();
  #stopped = false;

  /** @returns {{ stdin: NodeJS.WritableStream, stdout: NodeJS.ReadableStream, death: Promise<string | null> }} */
  #start() {
    const cat = spawn("/bin/sh", ["-c", "ulimit -c 0; exec cat"], {
      stdio: ["pipe", "pipe", "ignore"],
      env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    });
    cat.stdin.on("error", () => {}); // `cat` has died, which `death` reports.
    /** @type {Promise<NodeJS.Signals | null>} */
    const death = new Promise((resolve) => cat.on("error", () => resolve(null)).on("exit", (_, by) => resolve(by)));
    death.then((signal) => {
      if (signal) setTimeout(() => this.#replace(), REPEAT_MS).unref();
    });
    return { stdin: cat.stdin, stdout: cat.stdout, death };
  }

  /**
   * @param {NodeJS.Signals} signal
   * @returns {Promise<boolean>}
   */
  async sentToGroup(signal) {
    const { stdin, stdout, death } = this.#cat;
    stdin.write("\n");
    return (await Promise.race([death, once(stdout, "data")])) === signal;
  }

  #replace() {
    if (!this.#stopped) this.#cat = this.#start();
  }

  stop() {
    this.#stopped = true;
    this.#cat.stdin.end();
  }
}

/**
 * Kills `pid` if this process dies first, even by SIGKILL. A shell in a process group of its own waits for our end of a
 * pipe to close. This needs no help from the child, which may be stuck in a loop.
 * @param {number} pid
 * @returns {() => void} cancels the kill
 */
function killWhenThisProcessDies(pid) {
  const shell = spawn("/bin/sh", ["-c", `read done || kill -KILL ${pid}`], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  shell.on("error", (error) => say(`A program that rho started may outlive it: ${error.message}.`));
  shell.stdin.on("error", () => {}); // The shell has exited, so there is no kill to cancel.
  return () => void shell.stdin.end("\n");
}

/**
 * @param {string} program
 * @param {string[]} args
 * @param {SpawnOptions} options
 * @returns {Promise<{ code: number | null, signal: NodeJS.Signals | null, received?: NodeJS.Signals }>}
 */
async function supervise(program, args, options) {
  const child = spawn(program, args, options);
  if (child.pid === undefined) {
    const [error] = await once(child, "error");
    throw new SetupError(`Could not start ${program} (${error.code}). Check that it is installed and on the PATH.`);
  }

  const cancelKill = killWhenThisProcessDies(child.pid);
  const detector = new GroupSignalDetector();
  /** @type {NodeJS.Signals | undefined} */
  let received;
  /** @param {NodeJS.Signals} signal */
  const passOn = async (signal) => {
    received = signal;
    if (!(await detector.sentToGroup(signal))) child.kill(signal);
  };
  for (const signal of PASSED_ON) process.on(signal, passOn);
  try {
    const [code, signal] = await once(child, "exit");
    return { code, signal, received };
  } finally {
    for (const signal of PASSED_ON) process.off(signal, passOn);
    detector.stop();
    cancelKill();
  }
}

/**
 * @param {NodeJS.Signals} signal
 * @returns {never}
 */
function exitWithSignal(signal) {
  process.kill(process.pid, signal);
  process.exit(128 + constants.signals[signal]); // If Node survived the signal, use a shell's status for it.
}

/**
 * Runs a program with this process's streams and signals, then exits in the same way as the program did.
 * @param {string} program
 * @param {string[]} args
 * @param {SpawnOptions} [options]
 * @returns {Promise<never>}
 */
export async function becomeProgram(program, args, options) {
  const { code, signal } = await supervise(program, args, { ...options, stdio: "inherit" });
  return signal ? exitWithSignal(signal) : process.exit(code);
}

/**
 * Runs one step of a set-up. The program gets no stdin, and all its output goes to stderr.
 * @param {string} program
 * @param {string[]} args
 * @param {SpawnOptions} options
 * @returns {Promise<void>}
 */
export async function runStep(program, args, options) {
  const { code, signal, received } = await supervise(program, args, { ...options, stdio: ["ignore", 2, 2] });
  if (received) throw new Interrupted(received);
  if (code !== 0) throw new SetupError(`${program} ended with ${signal ?? `status ${code}`}.`);
}

/**
 * @param {unknown} error
 * @returns {never}
 */
export function exitOnFailure(error) {
  if (error instanceof Interrupted) exitWithSignal(error.signal);
  if (!(error instanceof SetupError)) throw error;
  say(error.message);
  process.exit(1);
}
