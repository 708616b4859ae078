// What makes a grant worth a mark in the review. Each permission's `findRisks` speaks in these terms.

export const DANGERS = ["sends data out", "destroys", "runs later"] as const;

export type Danger = (typeof DANGERS)[number];

/** For each danger that a grant brings, the reason in a few words. */
export type Risks = Partial<Record<Danger, string | false>>;

/** A project's file. `path` is relative to the root. */
export interface ProjectFile {
  path: string;
  real: string;
  /** No plugin writes it, whatever its globs match. */
  isProtected: boolean;
}

/** The rest of a plugin's grants, and its project. Few grants are dangerous by themselves. */
export interface RiskContext {
  /** What the plugin can learn besides its input, such as "the files that it reads". */
  sees?: string;
  /**
   * Another machine that the plugin could reach before this change. A grant that lets it see more is marked for that.
   * A machine that is new has the mark itself.
   */
  keptOutlet?: string;
  /** The hosts that its secrets go to. */
  secretHosts: string[];
  /** Its `net` entries. */
  net: string[];
  /** A `write` entry that it held before this change, and that covers files which run later. */
  keptCode?: string;
  /** Whether it can write files, or ask a server to change something. */
  canChange: boolean;
  /** The files that a glob matches now. In a very large project, these are the ones nearest the root. */
  listFiles(glob: string): ProjectFile[];
}

/** The risk of a grant that lets a plugin see `what`. */
export const findLeak = (what: string, { keptOutlet }: RiskContext): Risks => ({
  "sends data out": keptOutlet !== undefined && `it can send ${what} to ${keptOutlet}`,
});
