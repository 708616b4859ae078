// Runs another program so that, seen from outside, it and this process are one. Node 20 has no `execve`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";

/** @typedef {import("node:child_process").SpawnOptions} SpawnOptions */

/** @type {NodeJS.Signals[]} */
const PASSED_ON = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR2"];

/** npm repeats a Ctrl-C to the script that it runs. A repeat this soon after a signal to the group is that signal. */
const REPEAT_MS = 250;

/** A failure whose message names the cause and the remedy, so it is shown without a stack. */
export class SetupError extends Error {}

/** A set-up step was cut short by a signal. Callers clean up, and try nothing else. */
export class Interrupted extends Error {
  /** @param {NodeJS.Signals} signal */
  constructor(signal) {
    super(`Interrupted by ${signal}.`);
    this.signal = signal;
  }
}

/**
 * Stdout belongs to rho's `--json` and to MCP, so all that is said here goes to stderr.
 * @param {string} text
 * @returns {void}
 */
export const say = (text) => void process.stderr.write(`rho: ${text}\n`);

/**
 * Tells a signal for the whole process group, such as Ctrl-C, from one for this process alone. The child has had the
 * first kind already, and Node doesn't say which kind it got. So an idle `cat` waits in the group: a signal to the
 * group kills it, and after any other it still echoes.
 */
class Witness {
  #cat = this.#start();
  #dismissed = false;

  /** @returns {{ stdin: NodeJS.WritableStream, stdout: NodeJS.ReadableStream, death: Promise<string | null> }} */
  #start() {
    const cat = spawn("/bin/sh", ["-c", "ulimit -c 0; exec cat"], {
      stdio: ["pipe", "pipe", "ignore"],
      env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    });
    cat.stdin.on("error", () => {}); // It died, which `death` reports.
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
  async saw(signal) {
    const { stdin, stdout, death } = this.#cat;
    stdin.write("\n");
    return (await Promise.race([death, once(stdout, "data")])) === signal;
  }

  #replace() {
    if (!this.#dismissed) this.#cat = this.#start();
  }

  dismiss() {
    this.#dismissed = true;
    this.#cat.stdin.end();
  }
}

/**
 * Kills `pid` if this process dies first, even by SIGKILL: a shell in a group of its own waits for our end of a pipe
 * to close. It needs nothing of the child, which may be stuck in a loop.
 * @param {number} pid
 * @returns {() => void} calls it off
 */
function killWithUs(pid) {
  const shell = spawn("/bin/sh", ["-c", `read done || kill -KILL ${pid}`], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  shell.on("error", (error) => say(`A program that rho started may outlive it: ${error.message}.`));
  shell.stdin.on("error", () => {}); // It is gone, so there is nothing to call off.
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

  const callOff = killWithUs(child.pid);
  const witness = new Witness();
  /** @type {NodeJS.Signals | undefined} */
  let received;
  /** @param {NodeJS.Signals} signal */
  const passOn = async (signal) => {
    received = signal;
    if (!(await witness.saw(signal))) child.kill(signal);
  };
  for (const signal of PASSED_ON) process.on(signal, passOn);
  try {
    const [code, signal] = await once(child, "exit");
    return { code, signal, received };
  } finally {
    for (const signal of PASSED_ON) process.off(signal, passOn);
    witness.dismiss();
    callOff();
  }
}

/**
 * @param {NodeJS.Signals} signal
 * @returns {never}
 */
function dieOf(signal) {
  process.kill(process.pid, signal);
  process.exit(128 + constants.signals[signal]); // Node ignores a few signals. This is how a shell reports them.
}

/**
 * Gives a program this process's streams and signals, and ends as it does.
 * @param {string} program
 * @param {string[]} args
 * @param {SpawnOptions} [options]
 * @returns {Promise<never>}
 */
export async function becomeProgram(program, args, options) {
  const { code, signal } = await supervise(program, args, { ...options, stdio: "inherit" });
  return signal ? dieOf(signal) : process.exit(code);
}

/**
 * Runs one step of a set-up. It can't take rho's input, and all its output goes to stderr.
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
  if (error instanceof Interrupted) dieOf(error.signal);
  if (!(error instanceof SetupError)) throw error;
  say(error.message);
  process.exit(1);
}
