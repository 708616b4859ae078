import type { Limits } from "../limits.ts";
import type { Observer } from "./observer.ts";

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
  /** The plugin can have other code work for it: a program or a tool. */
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
  /** What a plugin has if it declares nothing. */
  none: Value;
  /** `schema` validates a declaration. `sample` is one as source text, which is suggested to a plugin that lacks it. */
  schema: object;
  sample: string;
  /** Matches the guest functions that need this permission, named like "fetch", "call.exec" or "fs/promises.rm". */
  neededBy: RegExp;
  /** Checks and normalises a declaration. `earlier` holds the parsed permissions of the kinds listed before this one. */
  parse(given: Value, reportProblem: ReportProblem, earlier: object): Value;
  listGrants(declared: Value, limits: Limits): Grant[];
  /** Whether `held` allows all that `wanted` does. */
  covers(held: Grant, wanted: Grant): boolean;
  /** Completes "It may ...". */
  describe(grant: Grant): string;
  /** Why this grant deserves a second look, if it does. */
  findRisk?(grant: Grant): string | undefined;
  /** What the review says when a plugin gets this permission without limits, by calling a built-in tool. */
  unbounded?: { words: string; risk: string };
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
