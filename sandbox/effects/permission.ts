import type { Limits } from "../limits.ts";
import type { Observer } from "./observer.ts";

/** What follows from having a permission. Code outside a kind's folder asks for these, and names no permission. */
export type Trait =
  /** The plugin can learn what the project's files hold. */
  | "reads"
  /** It can change the project's files. */
  | "writes"
  /** It can exchange data with another machine. */
  | "network"
  /** It can act on something outside the project. */
  | "external"
  /** It can have other code work for it: a program or a tool. */
  | "delegates"
  /** It must not share a worker with another plugin. */
  | "isolated";

/** One entry of a permission, as the review shows it. */
export interface Granted {
  value: string;
}

export interface Split<Value = string[]> {
  /** The declared entries that allowed something, and the rest. */
  used: Value;
  unused: Value;
  /** Allows all that was seen, and little else. */
  smallest: Value;
}

export type Complain = (entry: string, why: string) => void;

/** One key of a plugin's `permissions`. `Value` is what is declared there. */
export interface Permission<Value = string[], Grant extends Granted = Granted> {
  traits: Trait[];
  /** What a plugin has if it declares nothing. */
  none: Value;
  /** The JSON Schema of a declaration, and one as source text, to suggest to a plugin that lacks it. */
  schema: object;
  sample: string;
  /** The guest's functions that are useless without it, named like "fetch", "call.exec" or "fs/promises.rm". */
  neededBy: RegExp;
  /** Gives a declaration its one spelling. `earlier` holds the parsed permissions of the kinds before this one. */
  parse(given: Value, complain: Complain, earlier: object): Value;
  listGrants(declared: Value, limits: Limits): Grant[];
  /** Whether `held` allows all that `wanted` does. */
  covers(held: Grant, wanted: Grant): boolean;
  /** Completes "It may ...". */
  describe(grant: Grant): string;
  /** Why this grant deserves a second look, if it does. */
  findRisk?(grant: Grant): string | undefined;
  /** The review's words for having it without bounds, through a built-in tool. */
  unbounded?: { words: string; risk: string };
  /** Splits a declaration by what an observer saw. `used` is its set for this permission. */
  split(declared: Value, used: Set<string>, observer: Observer): Split<Value>;
}

export const sortUnique = (entries: Iterable<string>): string[] => [...new Set(entries)].sort();

export const splitList = (declared: string[], used: string[], smallest: string[]): Split => ({
  used: sortUnique(used),
  unused: sortUnique(declared.filter((entry) => !used.includes(entry))),
  smallest: sortUnique(smallest),
});

/** Most of a permission that is a list of entries, each of which allows just what it names. */
export const LIST = {
  none: [],
  schema: { type: "array", items: { type: "string", maxLength: 300 }, maxItems: 100 },
  listGrants: (declared: string[]): Granted[] => declared.map((value) => ({ value })),
  covers: (held: Granted, wanted: Granted): boolean => held.value === wanted.value,
  split: (declared: string[], used: Set<string>): Split => splitList(declared, [...used], [...used]),
};

export function parseNames(given: string[], complain: Complain, pattern: RegExp, why: string): string[] {
  for (const name of given) if (!pattern.test(name)) complain(name, why);
  return sortUnique(given);
}
