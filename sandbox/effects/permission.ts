import type { Limits } from "../limits.ts";
import type { Observer } from "./observer.ts";
import type { RiskContext, Risks } from "./risk.ts";

/** What a permission lets a plugin do. Code outside a kind's folder tests for traits, not for a permission's name. */
export type Trait =
  /** The plugin can learn what the project's files hold. */
  | "reads"
  /** The plugin can change the project's files. */
  | "writes"
  /** The plugin can exchange data with another machine. */
  | "network"
  /** The plugin can act on something outside the project. */
  | "external"
  /** The plugin can run a program or call another tool. */
  | "delegates"
  /** The plugin can run programs, which change files on the disk directly. */
  | "programs"
  /** The plugin must not share a worker with another plugin. */
  | "isolated";

/** One entry of a permission, as the review shows it. */
export interface Granted {
  value: string;
}

export interface Split<Value = string[]> {
  /** The declared entries that allowed something. `unused` holds the rest. */
  used: Value;
  unused: Value;
  /** The narrowest declaration that allows everything that was observed. */
  smallest: Value;
}

export type ReportProblem = (entry: string, why: string) => void;

/** One key of a plugin's `permissions`. `Value` is what is declared there. */
export interface Permission<Value = string[], Grant extends Granted = Granted> {
  traits: Trait[];
  /** Set if `parse` works the value out from other permissions. A plugin can't declare it, and rho.lock omits it. */
  isDerived?: true;
  /** The value for a plugin that does not declare this permission, such as `[]`. */
  none: Value;
  /** `schema` validates the declared value. `sample` is an example value, as source text, for errors to suggest. */
  schema: object;
  sample: string;
  /** Matches the guest functions that need this permission, named like "fetch", "call.exec" or "fs/promises.rm". */
  neededBy: RegExp;
  /** Completes "It needs ...", where the usual advice to declare this key would be wrong. */
  whenMissing?: string;
  /** Checks and normalises a declaration. `earlier` holds the parsed permissions of the kinds listed before this one. */
  parse(given: Value, reportProblem: ReportProblem, earlier: object): Value;
  /** `all` holds the plugin's permissions of every kind. */
  listGrants(declared: Value, limits: Limits, all: object): Grant[];
  /** Whether `held` allows all that `wanted` does. */
  covers(held: Grant, wanted: Grant): boolean;
  /** Returns a phrase such as "read docs/**", which completes the sentence "It may ..." in a review. */
  describe(grant: Grant): string;
  /** Says how this grant, with the plugin's others, could send data out, destroy something or run later. */
  findRisks?(grant: Grant, context: RiskContext): Risks;
  /** The same two, for a plugin that gets this access, unrestricted, by calling a built-in tool. */
  unbounded?: { words: string; findRisks(context: RiskContext): Risks };
  /** Splits a declaration into used and unused entries. `used` is the observer's set for this permission. */
  split(declared: Value, used: Set<string>, observer: Observer): Split<Value>;
}

export const sortUnique = (entries: Iterable<string>): string[] => [...new Set(entries)].sort();

export const splitList = (declared: string[], used: string[], smallest: string[]): Split => ({
  used: sortUnique(used),
  unused: sortUnique(declared.filter((entry) => !used.includes(entry))),
  smallest: sortUnique(smallest),
});

/** The members shared by permissions that are a list of entries, each of which allows only what it names. */
export const LIST = {
  none: [],
  schema: { type: "array", items: { type: "string", maxLength: 300 }, maxItems: 100 },
  listGrants: (declared: string[]): Granted[] => declared.map((value) => ({ value })),
  covers: (held: Granted, wanted: Granted): boolean => held.value === wanted.value,
  split: (declared: string[], used: Set<string>): Split => splitList(declared, [...used], [...used]),
};

export function parseNames(given: string[], reportProblem: ReportProblem, pattern: RegExp, why: string): string[] {
  for (const name of given) if (!pattern.test(name)) reportProblem(name, why);
  return sortUnique(given);
}
