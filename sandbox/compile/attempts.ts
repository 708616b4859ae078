import type { Builds } from "./packages/resolver.ts";
import { CompileError } from "./problem.ts";

// No one way of bundling suits every package, and only loading the plugin and running its examples shows which does.

/** One way to bundle a plugin's packages. */
export interface Fit {
  builds: Builds;
  /** A Node module that a guest lacks fails when it is used, and not when it is imported. */
  failsLate: boolean;
}

export const FOR_BROWSERS: Fit = { builds: "browser", failsLate: false };

/** How far a failed attempt came. Only past `crashed` is it sure that the packages are not the cause. */
const REACH = { bundling: 0, loading: 1, crashed: 2, further: 3 } as const;

function measureReach({ faults }: CompileError): number {
  const reaches = faults.map(({ code, facts }) => {
    if (code === "unsupported_package") return REACH.bundling;
    if (code === "load_failed") return REACH.loading;
    return facts?.crashed ? REACH.crashed : REACH.further;
  });
  return Math.min(...reaches);
}

function nextFit(last: Fit, refusal: CompileError): Fit | undefined {
  if (last.builds === "node" || measureReach(refusal) === REACH.further) return undefined;
  const lacksModule = !last.failsLate && refusal.faults[0]?.facts?.lacksNodeModule;
  return { builds: lacksModule ? "browser" : "node", failsLate: true };
}

/** The result of the first fit that works. If none does, it rejects as the attempt that came furthest did. */
export async function withFirstFit<T>(attempt: (fit: Fit) => Promise<T>): Promise<T> {
  let furthest: CompileError | undefined;
  for (let fit: Fit | undefined = FOR_BROWSERS; fit; ) {
    try {
      return await attempt(fit);
    } catch (error) {
      if (!(error instanceof CompileError)) throw error;
      // On a tie, the builds for Node don't count: what they lack may be nothing that the plugin needs.
      const gain = furthest ? measureReach(error) - measureReach(furthest) : 1;
      if (gain > 0 || (gain === 0 && fit.builds === "browser")) furthest = error;
      fit = nextFit(fit, error);
    }
  }
  throw furthest;
}
