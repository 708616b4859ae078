// The host enforces every limit, so a worker must not compute while the host alone is stopped, as by Ctrl-Z.
import { spawn } from "node:child_process";
import { sendSignal } from "../../base/processes.ts";

/**
 * A separate shell does the pausing, because the worker's only thread may be looping, and inside bubblewrap it can't
 * signal itself. The host still decides whether the call's time is up, once it resumes.
 * The trap makes the shell wait for its `sleep`, so that no orphan is left.
 */
const SCRIPT = `
host=$1 worker=$2 paused=
trap exit TERM
read_state() {
  state=
  if [ -r /proc/self/stat ]; then read -r state < "/proc/$1/stat"; state=\${state##*) }
  else state=$(ps -o state= -p "$1"); fi
}
while sleep 1; do
  read_state "$host"
  case $state in
    [Tt]*)
      read_state "$worker"
      case $state in R*) kill -STOP "$worker"; paused=1 ;; "") exit ;; esac ;;
    *)
      if [ "$paused" ]; then kill -CONT "$worker"; paused=; fi
      case $state in "" | Z*) exit ;; esac ;;
  esac
done`;

/**
 * Pauses a computing worker within a second of this process being stopped, and resumes it when this process resumes.
 * Returns a function that ends the watch.
 */
export function pauseWithHost(workerPid: number): () => Promise<void> {
  const args = ["-c", SCRIPT, "rho-follower", String(process.pid), String(workerPid)];
  // `detached` gives the shell its own process group, which Ctrl-Z doesn't reach.
  const shell = spawn("/bin/sh", args, { env: { PATH: "/usr/bin:/bin" }, cwd: "/", stdio: "ignore", detached: true });
  const ended = new Promise((resolve) => shell.once("exit", resolve).on("error", resolve));
  shell.unref();
  return async () => {
    if (shell.pid === undefined || shell.exitCode !== null || shell.signalCode !== null) return;
    shell.ref();
    sendSignal(-shell.pid, "SIGTERM");
    await ended;
  };
}
