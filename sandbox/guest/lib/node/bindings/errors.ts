export function triggerUncaughtException(error: unknown): void {
  queueMicrotask(() => {
    throw error;
  });
}
