import type { Place } from "../place.ts";

/** Why a plugin can't be proposed. The message names the cause and the remedy. */
export interface Problem extends Partial<Place> {
  plugin: string;
  code: string;
  message: string;
}

export type Fault = Omit<Problem, "plugin">;

const MAX_SHOWN = 10;

/** Ends the compiling of one plugin. */
export class Refusal extends Error {
  readonly faults: Fault[];

  constructor(...faults: Fault[]) {
    super(faults[0]?.message);
    this.faults = [...new Map(faults.map((fault) => [JSON.stringify(fault), fault])).values()].slice(0, MAX_SHOWN);
  }

  problemsOf(plugin: string): Problem[] {
    return this.faults.map((fault) => ({ plugin, ...fault }));
  }
}

export function refuseAny(faults: Fault[]): void {
  if (faults.length > 0) throw new Refusal(...faults.slice(0, MAX_SHOWN));
}
