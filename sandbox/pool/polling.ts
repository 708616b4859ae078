// Polls every running job at a steady pace. The jobs share one timer, because a timer for each would slow small calls.

const POLL_MS = 20;
const polls = new Set<() => void>();
let timer: NodeJS.Timeout | undefined;

function tick(): void {
  for (const poll of polls) poll();
  if (polls.size > 0) return;
  clearInterval(timer);
  timer = undefined;
}

/** The timer keeps the host process alive until `stopPolling` is called. */
export function startPolling(poll: () => void): void {
  polls.add(poll);
  timer ??= setInterval(tick, POLL_MS);
  timer.ref();
}

export function stopPolling(poll: () => void): void {
  polls.delete(poll);
  if (polls.size === 0) timer?.unref();
}
