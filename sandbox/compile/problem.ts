import type { Place } from "../place.ts";

/** Why a plugin can't be proposed. The message names the cause and the remedy. */
export interface Problem extends Partial<Place> {
  plugin: string;
  code: string;
  message: string;
}

/** A `Problem` as the compiler's steps report it, before the plugin's name is added. */
export type Fault = Omit<Problem, "plugin">;

const MAX_SHOWN = 10;

/** Thrown by any step of the compiler to reject a plugin. */
export class CompileError extends Error {
  readonly faults: Fault[];

  constructor(...faults: Fault[]) {
    super(faults[0]?.message);
    this.faults = [...new Map(faults.map((fault) => [JSON.stringify(fault), fault])).values()].slice(0, MAX_SHOWN);
  }

  toProblems(plugin: string): Problem[] {
    return this.faults.map((fault) => ({ plugin, ...fault }));
  }
}

export const compileError = (code: string, message: string): CompileError => new CompileError({ code, message });

export function throwIfAny(faults: Fault[]): void {
  if (faults.length > 0) throw new CompileError(...faults.slice(0, MAX_SHOWN));
}
