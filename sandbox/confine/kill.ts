/** Ends the process group that `leader` started, if anything is left of it. */
export function killGroup(leader: number): void {
  try {
    process.kill(-leader, "SIGKILL");
  } catch {
    // Nothing is.
  }
}
