// `timeOrigin` is 0, so `performance.now()` is `Date.now()`. An origin read at load would differ in a call's replay.

export const now = (): number => Date.now();
export const loopIdleTime = (): number => 0;
export const uvMetricsInfo = (): number[] => [0, 0, 0];

export const { constants } = require("node/performance-tables") as { constants: Record<string, number> };
export const milestones: number[] = new Array(16).fill(0);
export const observerCounts: number[] = new Array(16).fill(0);

/** A guest isn't told of garbage collections. */
const ignore = (): void => undefined;

export {
  ignore as installGarbageCollectionTracking,
  ignore as removeGarbageCollectionTracking,
  ignore as setupObservers,
};
