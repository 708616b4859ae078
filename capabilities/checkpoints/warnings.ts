// Names what a checkpoint can't keep: when it is first met, and again if it is lost.
import { listSome } from "../../base/text.ts";
import { gitRoleOf } from "./git-files.ts";
import type { Entry, Findings } from "./scan.ts";
import { shownName } from "./tree.ts";
import type { Change, Version } from "./versions.ts";

const GAPS = {
  linked: "too large to copy, so a deletion can be undone, but not a change in place",
  uncopied: "too large to copy or not readable, so no change can be undone",
  unreadable: "not readable, so no change in there can be undone",
  too_many: "past the limit on the number of files, so no change in there can be undone",
} as const;

function gapIn(version: Version | undefined): keyof typeof GAPS | undefined {
  if (version?.kind === "folder") return version.skipped === "regenerable" ? undefined : version.skipped;
  if (version?.kind !== "file" || version.copy) return undefined;
  return version.link ? "linked" : "uncopied";
}

const show = (name: string, version: Version | undefined): string =>
  shownName(name) + (version?.kind === "folder" ? "/" : "");

export class Warnings {
  readonly #warn: (message: string) => void;
  /** A large log that a server appends to would otherwise be named after every command. */
  readonly #namedAsLost = new Set<string>();

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  ofFindings(findings: Findings, known: ReadonlyMap<string, Entry>): void {
    const fresh = [...findings].flatMap(([name, entry]) => {
      const gap = gapIn(entry?.version);
      const isSafe = gap === "linked" && gitRoleOf(name) === "history";
      return gap && !isSafe && gap !== gapIn(known.get(name)?.version)
        ? [{ gap, name: show(name, entry?.version) }]
        : [];
    });
    for (const [gap, some] of Map.groupBy(fresh, (one) => one.gap)) {
      this.#warn(`Checkpoints can't fully cover ${listSome(some.map(({ name }) => name))}: ${GAPS[gap]}.`);
    }
  }

  ofLosses(changes: Change[]): void {
    const names = changes
      .filter(
        ({ name, before, after }) =>
          gapIn(before) && after?.kind !== "folder" && !(after && this.#namedAsLost.has(name)),
      )
      .map(({ name, before }) => {
        this.#namedAsLost.add(name);
        return show(name, before);
      });
    if (names.length > 0)
      this.#warn(`rho has no copy of what was in ${listSome(names)}, so this change can't be undone.`);
  }
}
