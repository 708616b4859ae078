// How a worker or a database process ends.

/** Without bubblewrap, a thread runs this to end the process when the host dies, even if a guest is looping. */
export const LIFELINE = `try { require("node:fs").readSync(0, Buffer.alloc(1)); } finally { process.kill(process.pid, "SIGKILL"); }`;

/** Ends the process without `process.exit`, which can hang. As bubblewrap's process 1, it ignores its own SIGKILL. */
export function die(): never {
  process.kill(process.pid, "SIGKILL");
  return (process as unknown as { reallyExit(code: number): never }).reallyExit(0);
}
