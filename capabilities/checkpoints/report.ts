// Checkpoints and undos as people and programs are shown them.

import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { join } from "node:path";
import { formatBytes, KB, MB } from "../../base/bytes.ts";
import type { ContentStore } from "../../base/sqlite/content-store.ts";
import { byName } from "../../base/text.ts";
import { unifiedDiff } from "../../generations/review/diff.ts";
import { isKeyFile } from "../../sandbox/secrets/key-files.ts";
import { projectKeys } from "../../sandbox/secrets/project-keys.ts";
import { gitRoleOf, splitRef } from "./git-files.ts";
import type { StoredChange, StoredCheckpoint } from "./journal.ts";
import type { Hindrance, Plan, Step } from "./plan.ts";
import { shownName } from "./tree.ts";
import { foldersAbove, identify, isSameVersion, type Version } from "./versions.ts";

const SHOWN = { paths: 20, diffs: 200, fileBytes: 256 * KB, diffChars: MB } as const;

/** A point to go back to: the files as they were before one turn, call or undo changed them. */
export interface Checkpoint {
  checkpoint: number;
  time: number;
  kind: "turn" | "call" | "undo";
  /** The prompt, or the tool and its input. */
  by: string;
  /** How many files it changed, and the first of them. */
  files: number;
  paths: string[];
  /** It changed branches, the index or the like. */
  git: boolean;
  /** A later undo has taken it back. */
  undone: boolean;
}

export interface UndoneFile {
  /** A folder's ends in a slash. */
  path: string;
  /** What the undo does to it. */
  status: "added" | "removed" | "changed";
  /** The hunks, from the file as it is to the file as it will be. */
  diff?: string;
  /** Why there is no diff, or what changes beside it. */
  note?: string;
  /** A person's own change goes with it. */
  overwrites?: true;
}

export interface Exception {
  path: string;
  why: string;
}

export interface UndoPlan extends Pick<Checkpoint, "checkpoint" | "time" | "kind" | "by"> {
  /** The later checkpoints that are taken back with it. */
  later: number[];
  /** The turn or call before it that is still in effect. */
  earlier: number | null;
  /** The paths that it was asked to keep to. */
  only?: string[];
  files: UndoneFile[];
  /** What changes in git, a sentence each. */
  git: string[];
  /** What is left, to spare a person's own changes. */
  kept: Exception[];
  /** What rho has no copy of. */
  uncovered: Exception[];
  /** It would change nothing. */
  isEmpty: boolean;
  /** Whether `overwrite` would take back some of `kept`. */
  canOverwrite: boolean;
  /** Names exactly this plan. */
  digest: string;
}

const isFolder = ({ from, to }: Step): boolean => (to ?? from)?.kind === "folder";
const isInGit = (step: Step): boolean => ![undefined, "setting"].includes(gitRoleOf(step.name, isFolder(step)));
const pathOf = (step: Step): string => shownName(step.name) + (isFolder(step) ? "/" : "");

/** The project's own files. A folder is named only if nothing in it is. */
function filesAmong(steps: Step[]): Step[] {
  const above = new Set(steps.flatMap(({ name }) => [...foldersAbove(name)]));
  const repositories = new Set(
    steps.filter((step) => isFolder(step) && /(^|\/)\.git$/.test(step.name)).map(({ name }) => name),
  );
  return steps
    .filter((step) => !isInGit(step) && !(isFolder(step) && above.has(step.name) && !(step.from && step.to)))
    .filter(({ name }) => !foldersAbove(name).some((folder) => repositories.has(folder) && name.endsWith(".sample")))
    .sort((a, b) => byName(a.name, b.name));
}

/** Undefined if its changes cancel out, as when a turn makes a scratch file and deletes it. */
export function describeCheckpoint(
  stored: StoredCheckpoint,
  changes: StoredChange[],
  undone: boolean,
): Checkpoint | undefined {
  const net = [...Map.groupBy(changes, ({ name }) => name)]
    .map(([name, own]): Step => ({ name, from: own.at(-1)?.after, to: own[0]?.before }))
    .filter(({ from, to }) => !isSameVersion(from, to));
  if (net.length === 0) return undefined;
  const { id: checkpoint, time, kind, by } = stored;
  const files = filesAmong(net);
  const paths = files.slice(0, SHOWN.paths).map(pathOf);
  return { checkpoint, time, kind, by, files: files.length, paths, git: net.some(isInGit), undone };
}

/** Such as "the branch main", or "the index in vendor/lib". */
function describeGitName(name: string): string {
  const { folder = name, ref } = splitRef(name) ?? {};
  const [, outer = "", inner = ""] = /^(?:(.+)\/)?\/?\.git(?:\/(?:modules|worktrees)\/([^/]+))?/.exec(folder) ?? [];
  const place = shownName(inner || outer);
  const [, kind, short] = /^refs\/(heads|tags)\/(.+)/s.exec(ref ?? "") ?? [];
  const named = kind ? `the ${kind === "heads" ? "branch" : "tag"} ${short}` : ref === "refs/stash" ? "the stash" : ref;
  const part = name.endsWith("/HEAD") ? "HEAD" : name.endsWith("/index") ? "the index" : "the merge or rebase";
  return `${named ?? (name.includes("/reftable/") ? "the table of refs" : part)}${place && ` in ${place}`}`;
}

const describeValue = (value: string): string => /^ref: (?:refs\/heads\/)?(.+)/s.exec(value)?.[1] ?? value.slice(0, 7);

function describeGitSteps(steps: Step[]): string[] {
  const own = steps.filter(isInGit);
  const history = own.filter((step) => step.to?.kind === "file" && gitRoleOf(step.name) === "history").length;
  const sentences = own
    .filter((step) => gitRoleOf(step.name, isFolder(step)) !== "history" && !step.name.endsWith("/logs/refs/stash"))
    .map(({ name, from, to, overwrites }) => {
      const [was, will] = [from, to].map((version) => version?.kind === "ref" && describeValue(version.value));
      const outcome = !to
        ? `is removed${was ? ` (it is at ${was})` : ""}`
        : (will && gitRoleOf(name) === "ref") || name.endsWith("/HEAD")
          ? `goes back ${was ? `from ${was} ` : ""}to ${will}`
          : "goes back to what it was";
      return `${describeGitName(name)} ${outcome}${overwrites ? ", over your own change" : ""}`;
    });
  return [...new Set(sentences), ...(history > 0 ? [`missing history comes back (files: ${history})`] : [])];
}

const shown = (name: string): string =>
  ["ref", "checkout"].includes(gitRoleOf(name) ?? "") ? describeGitName(name) : shownName(name);

const REASONS: Record<Hindrance, (other: string) => string> = {
  changed_since: () => "You have changed it since.",
  unsure: () => "It changed after rho was cut off, so the change may be yours.",
  goes_with: (other) => `It belongs with ${other}, which stays.`,
  other_worktree: () => "It belongs to a worktree outside the project.",
  in_the_way: (other) => `${other} is in its way.`,
  in_use: (holder) => `${holder} has it open. Stop that, and undo again.`,
  checked_out: () => "You have checked it out since. Switch to another branch, and undo again.",
};

function describeGap({ from, to }: Step): string {
  const skipped = [to, from].find((version) => version?.kind === "folder" && version.skipped);
  if (skipped?.kind === "folder" && skipped.skipped === "regenerable") {
    return skipped === to
      ? "It isn't kept. Install or build it again."
      : "It isn't kept, so it stays. Delete it if you like.";
  }
  return "It is too large to keep, or can't be read.";
}

/** Where a plan stands among the checkpoints, and what was asked of it. */
export type Extent = Pick<UndoPlan, "later" | "earlier" | "only">;

export interface Describing {
  root: string;
  contents: ContentStore;
  redact(text: string): string;
}

/** Undefined if that version can't be shown as text. */
function textOf(version: Version | undefined, contents: ContentStore): string | undefined {
  if (version?.kind === "link") return `a link to ${Buffer.from(version.target, "latin1")}\n`;
  if (version?.kind !== "file") return "";
  const bytes = version.copy && version.size <= SHOWN.fileBytes ? contents.readSmall(version.copy) : undefined;
  return bytes && isUtf8(bytes) && !bytes.includes(0) ? Buffer.from(bytes).toString() : undefined;
}

function describeContents(
  { name, from, to }: Step,
  { contents, redact }: Describing,
): Pick<UndoneFile, "diff" | "note"> {
  const modes = [from, to].map((version) => version && "mode" in version && version.mode.toString(8));
  const note = from?.kind === to?.kind && modes[0] !== modes[1] ? `mode ${modes.join(" to ")}` : undefined;
  if (isKeyFile(name)) return { note: "a file of keys, not shown" };
  const [before, after] = [from, to].map((version) => textOf(version, contents));
  if (before !== undefined && after !== undefined) {
    return { note, diff: before === after ? undefined : unifiedDiff(redact(before), redact(after)) };
  }
  const sizes = [from, to].flatMap((version) => (version?.kind === "file" ? formatBytes(version.size) : []));
  return { note: `binary or large, ${sizes.join(" to ")}` };
}

export function describePlan(plan: Plan, target: StoredCheckpoint, extent: Extent, describing: Describing): UndoPlan {
  const { id: checkpoint, time, kind, by } = target;
  // A file of keys may be gone by now, and another file may hold a copy of one.
  const keys = projectKeys(describing.root);
  for (const { name, from, to } of plan.steps) {
    for (const version of [from, to])
      keys.learn(join(describing.root, name), () => textOf(version, describing.contents));
  }
  let diffChars = 0;
  const files = filesAmong(plan.steps).map((step, index): UndoneFile => {
    const status = !step.from ? "added" : step.to ? "changed" : "removed";
    const hasRoom = index < SHOWN.diffs && diffChars < SHOWN.diffChars;
    const { diff, note } = hasRoom ? describeContents(step, describing) : {};
    diffChars += diff?.length ?? 0;
    return {
      path: pathOf(step),
      status,
      ...(diff && { diff }),
      ...(note && { note }),
      ...(step.overwrites && { overwrites: true }),
    };
  });
  const kept = plan.kept.map(({ name, why, other = "" }): [string, string] => [
    shown(name),
    REASONS[why](shown(other)),
  ]);
  return {
    checkpoint,
    time,
    kind,
    by,
    ...extent,
    files,
    git: describeGitSteps(plan.steps),
    kept: [...new Map(kept)].map(([path, why]) => ({ path, why })),
    uncovered: plan.uncovered.map((step) => ({ path: pathOf(step), why: describeGap(step) })),
    isEmpty: plan.steps.length === 0,
    canOverwrite: plan.kept.some(({ why }) => why === "changed_since" || why === "unsure" || why === "goes_with"),
    digest: digestOf(checkpoint, plan),
  };
}

/** A `git status` between showing a plan and taking it rewrites the index, and must not make the plan stale. */
function digestOf(checkpoint: number, { steps }: Plan): string {
  const sides = steps.map(({ name, from, to }) => [name, identify(from), identify(to)]);
  return hash("sha256", JSON.stringify([checkpoint, sides])).slice(0, 16);
}
