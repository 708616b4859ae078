import type { Place } from "../place.ts";

/** Why a plugin can't be proposed. The message names the cause and the remedy. */
export interface Problem extends Partial<Place> {
  plugin: string;
  code: string;
  message: string;
}

/** A `Problem` as the compiler's steps report it, before the plugin's name is added. */
export interface Fault extends Omit<Problem, "plugin"> {
  /** Details that help the compiler pick a bundling strategy and a fault to show. A `Problem` omits them. */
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

/** Thrown by any step of the compiler to reject a plugin. */
export class CompileError extends Error {
  readonly faults: Fault[];

  constructor(...faults: Fault[]) {
    super(faults[0]?.message);
    this.faults = [...new Map(faults.map((fault) => [JSON.stringify(fault), fault])).values()].slice(0, MAX_SHOWN);
  }

  toProblems(plugin: string): Problem[] {
    return this.faults.map(({ facts: _, ...fault }) => ({ plugin, ...fault }));
  }
}

export const compileError = (code: string, message: string): CompileError => new CompileError({ code, message });

export function throwIfAny(faults: Fault[]): void {
  if (faults.length > 0) throw new CompileError(...faults.slice(0, MAX_SHOWN));
}
