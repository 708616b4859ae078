import type { BuildTarget } from "./packages/resolver.ts";
import { CompileError } from "./problem.ts";

// No single way of bundling suits every package. Only loading the plugin and running its examples shows which one
// works, so the compiler tries them in turn.

/** One way to bundle a plugin's packages. */
export interface Strategy {
  target: BuildTarget;
  /** If true, a Node module that the guest lacks fails when it is used, instead of when it is imported. */
  failsLate: boolean;
}

export const FOR_BROWSERS: Strategy = { target: "browser", failsLate: false };

/** How far a failed attempt got. Another strategy may fix any stage but `beyondPackages`, such as a type error. */
const PROGRESS = { bundling: 0, loading: 1, crashed: 2, beyondPackages: 3 } as const;

function measureProgress({ faults }: CompileError): number {
  const stages = faults.map(({ code, facts }) => {
    if (code === "unsupported_package") return PROGRESS.bundling;
    if (code === "load_failed") return PROGRESS.loading;
    return facts?.crashed ? PROGRESS.crashed : PROGRESS.beyondPackages;
  });
  return Math.min(...stages);
}

function nextStrategy(last: Strategy, error: CompileError): Strategy | undefined {
  if (last.target === "node" || measureProgress(error) === PROGRESS.beyondPackages) return undefined;
  const lacksModule = !last.failsLate && error.faults[0]?.facts?.lacksNodeModule;
  return { target: lacksModule ? "browser" : "node", failsLate: true };
}

/** Returns the first attempt that succeeds. If all fail, it throws the error of the one that got furthest. */
export async function tryStrategies<T>(attempt: (strategy: Strategy) => Promise<T>): Promise<T> {
  let furthest: CompileError | undefined;
  for (let strategy: Strategy | undefined = FOR_BROWSERS; strategy; ) {
    try {
      return await attempt(strategy);
    } catch (error) {
      if (!(error instanceof CompileError)) throw error;
      // On a tie, keep the browser build's error: the Node build may lack something that the plugin never needs.
      const gain = furthest ? measureProgress(error) - measureProgress(furthest) : 1;
      if (gain > 0 || (gain === 0 && strategy.target === "browser")) furthest = error;
      strategy = nextStrategy(strategy, error);
    }
  }
  throw furthest;
}
