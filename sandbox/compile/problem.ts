import type { Place } from "../place.ts";

/** Why a plugin can't be proposed. The message names the cause and the remedy. */
export interface Problem extends Partial<Place> {
  plugin: string;
  code: string;
  message: string;
}

/** A problem inside the compiler. */
export interface Fault extends Omit<Problem, "plugin"> {
  /** What the compiler's own decisions need to know. It is left out of the `Problem`. */
  facts?: {
    /** An example failed because the plugin's code threw. */
    crashed?: boolean;
    /** A package imports a Node module that plugins don't have. */
    lacksNodeModule?: boolean;
    /** How many imports lead from the plugin's entry to what a package lacks. */
    importDepth?: number;
  };
}

const MAX_SHOWN = 10;

/** Ends the compiling of one plugin. */
export class CompileError extends Error {
  readonly faults: Fault[];

  constructor(...faults: Fault[]) {
    super(faults[0]?.message);
    this.faults = [...new Map(faults.map((fault) => [JSON.stringify(fault), fault])).values()].slice(0, MAX_SHOWN);
  }

  problemsOf(plugin: string): Problem[] {
    return this.faults.map(({ facts: _, ...fault }) => ({ plugin, ...fault }));
  }
}

export function throwIfAny(faults: Fault[]): void {
  if (faults.length > 0) throw new CompileError(...faults.slice(0, MAX_SHOWN));
}
