// Describes checkpoints and undo plans, as the front ends and the library show them.

import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { join } from "node:path";
import { formatBytes, KB, MB } from "../../base/bytes.ts";
import type { ContentStore } from "../../base/sqlite/content-store.ts";
import { byName } from "../../base/text.ts";
import { unifiedDiff } from "../../generations/review/diff.ts";
import { isKeyFile } from "../../sandbox/secrets/key-files.ts";
import { projectKeys } from "../../sandbox/secrets/project-keys.ts";
import { getGitRole, splitRef } from "./git-files.ts";
import type { StoredChange, StoredCheckpoint } from "./journal.ts";
import type { KeepReason, Plan, Step } from "./plan.ts";
import type { Recorder } from "./recorder.ts";
import { displayName } from "./tree.ts";
import { foldersAbove, isSameVersion, toVersionKey, type Version } from "./versions.ts";

const MAX_SHOWN = { paths: 20, diffs: 200, fileBytes: 256 * KB, diffChars: MB } as const;

/** A point to go back to: the files as they were before one turn, call or undo changed them. */
export interface Checkpoint {
  checkpoint: number;
  time: number;
  kind: "turn" | "call" | "undo";
  /** The prompt, or the tool and its input. */
  by: string;
  /** How many files changed. `paths` lists at most 20 of them. */
  files: number;
  paths: string[];
  /** Whether git's state changed, such as a branch or the index. */
  git: boolean;
  /** Whether a later undo has reversed these changes. */
  undone: boolean;
}

export interface UndoneFile {
  /** A folder's path ends in a slash. */
  path: string;
  /** What the undo does to the file. */
  status: "added" | "removed" | "changed";
  /** The hunks, from the file as it is to the file as it will be. */
  diff?: string;
  /** Why there is no diff, or what else changes, such as the mode. */
  note?: string;
  /** The undo also discards a person's own change to the file. */
  overwrites?: true;
}

export interface SkippedPath {
  path: string;
  why: string;
}

export interface UndoPlan extends Pick<Checkpoint, "checkpoint" | "time" | "kind" | "by"> {
  /** The later checkpoints that are undone along with this one. */
  later: number[];
  /** The checkpoint of the previous turn or call that has not been undone. */
  earlier: number | null;
  /** The paths that the undo is limited to. */
  only?: string[];
  files: UndoneFile[];
  /** What changes in git, a sentence each. */
  git: string[];
  /** The files that the undo leaves alone, to protect a person's own changes. */
  kept: SkippedPath[];
  /** The files that can't be restored, because rho has no copy. */
  uncovered: SkippedPath[];
  isEmpty: boolean;
  /** Whether undoing with `overwrite` would restore some of the files in `kept`. */
  canOverwrite: boolean;
  /** A hash of the plan, to check that the undo which runs is the one that was previewed. */
  digest: string;
}

const isFolder = ({ from, to }: Step): boolean => (to ?? from)?.kind === "folder";
const isInGit = (step: Step): boolean => ![undefined, "setting"].includes(getGitRole(step.name, isFolder(step)));
const displayPath = (step: Step): string => displayName(step.name) + (isFolder(step) ? "/" : "");

/** Picks the steps to show as files, leaving out git's own. A folder is listed only if nothing in it is. */
function listProjectFiles(steps: Step[]): Step[] {
  const above = new Set(steps.flatMap(({ name }) => [...foldersAbove(name)]));
  const repositories = new Set(
    steps.filter((step) => isFolder(step) && /(^|\/)\.git$/.test(step.name)).map(({ name }) => name),
  );
  return steps
    .filter((step) => !isInGit(step) && !(isFolder(step) && above.has(step.name) && !(step.from && step.to)))
    .filter(({ name }) => !foldersAbove(name).some((folder) => repositories.has(folder) && name.endsWith(".sample")))
    .sort((a, b) => byName(a.name, b.name));
}

/** Returns `undefined` if the changes cancel out, as when a turn makes a scratch file and deletes it. */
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
  const files = listProjectFiles(net);
  const paths = files.slice(0, MAX_SHOWN.paths).map(displayPath);
  return { checkpoint, time, kind, by, files: files.length, paths, git: net.some(isInGit), undone };
}

/** Describes a file in a git folder, as in "the branch main", or "the index in vendor/lib". */
function describeGitName(name: string): string {
  const { folder = name, ref } = splitRef(name) ?? {};
  const [, outer = "", inner = ""] = /^(?:(.+)\/)?\/?\.git(?:\/(?:modules|worktrees)\/([^/]+))?/.exec(folder) ?? [];
  const place = displayName(inner || outer);
  const [, kind, short] = /^refs\/(heads|tags)\/(.+)/s.exec(ref ?? "") ?? [];
  const named = kind ? `the ${kind === "heads" ? "branch" : "tag"} ${short}` : ref === "refs/stash" ? "the stash" : ref;
  const part = name.endsWith("/HEAD") ? "HEAD" : name.endsWith("/index") ? "the index" : "the merge or rebase";
  return `${named ?? (name.includes("/reftable/") ? "the table of refs" : part)}${place && ` in ${place}`}`;
}

const describeValue = (value: string): string => /^ref: (?:refs\/heads\/)?(.+)/s.exec(value)?.[1] ?? value.slice(0, 7);

function describeGitSteps(steps: Step[]): string[] {
  const own = steps.filter(isInGit);
  const history = own.filter((step) => step.to?.kind === "file" && getGitRole(step.name) === "history").length;
  const sentences = own
    .filter((step) => getGitRole(step.name, isFolder(step)) !== "history" && !step.name.endsWith("/logs/refs/stash"))
    .map(({ name, from, to, overwrites }) => {
      const [was, will] = [from, to].map((version) => version?.kind === "ref" && describeValue(version.value));
      const outcome = !to
        ? `is removed${was ? ` (it is at ${was})` : ""}`
        : (will && getGitRole(name) === "ref") || name.endsWith("/HEAD")
          ? `goes back ${was ? `from ${was} ` : ""}to ${will}`
          : "goes back to what it was";
      return `${describeGitName(name)} ${outcome}${overwrites ? ", over your own change" : ""}`;
    });
  return [...new Set(sentences), ...(history > 0 ? [`missing history comes back (files: ${history})`] : [])];
}

const describeName = (name: string): string =>
  ["ref", "checkout"].includes(getGitRole(name) ?? "") ? describeGitName(name) : displayName(name);

const REASONS: Record<KeepReason, (other: string) => string> = {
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

type PlanScope = Pick<UndoPlan, "later" | "earlier" | "only">;

/** Returns `undefined` for a version that is binary or too large to show. */
function readAsText(version: Version | undefined, contents: ContentStore): string | undefined {
  if (version?.kind === "link") return `a link to ${Buffer.from(version.target, "latin1")}\n`;
  if (version?.kind !== "file") return "";
  const bytes = version.copy && version.size <= MAX_SHOWN.fileBytes ? contents.readSmall(version.copy) : undefined;
  return bytes && isUtf8(bytes) && !bytes.includes(0) ? Buffer.from(bytes).toString() : undefined;
}

function describeContents({ name, from, to }: Step, { journal, ctx }: Recorder): Pick<UndoneFile, "diff" | "note"> {
  const modes = [from, to].map((version) => version && "mode" in version && version.mode.toString(8));
  const note = from?.kind === to?.kind && modes[0] !== modes[1] ? `mode ${modes.join(" to ")}` : undefined;
  if (isKeyFile(name)) return { note: "a file of keys, not shown" };
  const [before, after] = [from, to].map((version) => readAsText(version, journal.contents));
  if (before !== undefined && after !== undefined) {
    return { note, diff: before === after ? undefined : unifiedDiff(ctx.redact(before), ctx.redact(after)) };
  }
  const sizes = [from, to].flatMap((version) => (version?.kind === "file" ? formatBytes(version.size) : []));
  return { note: `binary or large, ${sizes.join(" to ")}` };
}

export function describePlan(plan: Plan, target: StoredCheckpoint, scope: PlanScope, recorder: Recorder): UndoPlan {
  const { id: checkpoint, time, kind, by } = target;
  // Teaches the redactor the secrets in old versions of files such as `.env`, as another file's diff may hold them.
  const { tree, journal } = recorder;
  const keys = projectKeys(tree.root);
  for (const { name, from, to } of plan.steps) {
    for (const version of [from, to]) keys.learn(join(tree.root, name), () => readAsText(version, journal.contents));
  }
  let diffChars = 0;
  const files = listProjectFiles(plan.steps).map((step, index): UndoneFile => {
    const status = !step.from ? "added" : step.to ? "changed" : "removed";
    const hasRoom = index < MAX_SHOWN.diffs && diffChars < MAX_SHOWN.diffChars;
    const { diff, note } = hasRoom ? describeContents(step, recorder) : {};
    diffChars += diff?.length ?? 0;
    return {
      path: displayPath(step),
      status,
      ...(diff && { diff }),
      ...(note && { note }),
      ...(step.overwrites && { overwrites: true }),
    };
  });
  // Several files can have one description, such as "the merge or rebase".
  const kept = new Map(
    plan.kept.map(({ name, why, other = "" }) => [describeName(name), REASONS[why](describeName(other))]),
  );
  return {
    checkpoint,
    time,
    kind,
    by,
    ...scope,
    files,
    git: describeGitSteps(plan.steps),
    kept: [...kept].map(([path, why]) => ({ path, why })),
    uncovered: plan.uncovered.map((step) => ({ path: displayPath(step), why: describeGap(step) })),
    isEmpty: plan.steps.length === 0,
    canOverwrite: plan.kept.some(({ why }) => why === "changed_since" || why === "unsure" || why === "goes_with"),
    digest: hashPlan(checkpoint, plan),
  };
}

/** Ignores what `toVersionKey` ignores, so that `git status` rewriting the index doesn't invalidate a preview. */
function hashPlan(checkpoint: number, { steps }: Plan): string {
  const sides = steps.map(({ name, from, to }) => [name, toVersionKey(from), toVersionKey(to)]);
  return hash("sha256", JSON.stringify([checkpoint, sides])).slice(0, 16);
}
