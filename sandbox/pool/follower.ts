// The host enforces every limit, so a worker must not compute while the host alone is stopped, as by Ctrl-Z.
import { spawn } from "node:child_process";

/**
 * A shell outside the worker, because a worker's one thread may be spinning, and inside bubblewrap it can't signal
 * itself. It only pauses the worker. Whether the call's time is up remains the host's decision, once it goes on.
 * The trap makes the shell wait for its `sleep`, which then leaves no orphan.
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
 * Within a second of this process being stopped, pauses the worker if it is computing, and lets it go on afterwards.
 * It takes no part in a call. Returns a function that ends it.
 */
export function followHost(workerPid: number): () => Promise<void> {
  const args = ["-c", SCRIPT, "rho-follower", String(process.pid), String(workerPid)];
  // Its own process group, which Ctrl-Z doesn't reach.
  const shell = spawn("/bin/sh", args, { env: { PATH: "/usr/bin:/bin" }, cwd: "/", stdio: "ignore", detached: true });
  const ended = new Promise((resolve) => shell.once("exit", resolve).on("error", resolve));
  shell.unref();
  return async () => {
    if (shell.pid === undefined || shell.exitCode !== null || shell.signalCode !== null) return;
    shell.ref();
    try {
      process.kill(-shell.pid, "SIGTERM");
    } catch {
      // It has just ended.
    }
    await ended;
  };
}
