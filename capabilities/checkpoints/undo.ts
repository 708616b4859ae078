// Lists the checkpoints, and goes back to one.

import { randomUUID } from "node:crypto";
import { relative, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { invalidInput, RhoError } from "../../base/errors.ts";
import { realEntry } from "../../base/paths.ts";
import { findHolder } from "../../base/sqlite/other-databases.ts";
import { listSome } from "../../base/text.ts";
import { canRestore } from "./copier.ts";
import { databaseFiles, isDatabase, toMainFile } from "./databases.ts";
import { findBranch, getGitRole, listChangedFiles, listOtherWorktreeNames } from "./git-files.ts";
import type { Cause, Journal, StoredChange, StoredCheckpoint } from "./journal.ts";
import { type BranchSwitch, type Plan, planUndo } from "./plan.ts";
import type { Recorder } from "./recorder.ts";
import { type Checkpoint, describeCheckpoint, describePlan, type UndoPlan } from "./report.ts";
import { restore } from "./restore.ts";
import type { Entry } from "./scan.ts";
import { displayName, type Tree } from "./tree.ts";
import { foldersAbove, isAtOrUnder, isSameVersion, type Version } from "./versions.ts";

/** How long an undo waits for a call that is changing files, before it throws `busy`. */
const MAX_WAIT_MS = 2000;

export interface UndoChoice {
  /** The checkpoint to go back to. The default is that of the latest turn or call that has not been undone. */
  checkpoint?: number;
  /** Only these files and folders, by their paths from the project's root. */
  only?: string[];
  /** Also discards the user's later changes to the files being restored. */
  overwrite?: boolean;
  /** The digest of the plan that a person was shown. If the plan has changed since, nothing is undone. */
  digest?: string;
}

export interface Undone extends UndoPlan {
  /** The checkpoint that reverses this undo. It is null if the undo changed nothing. */
  redo: number | null;
}

/** Describes the checkpoints, newest first. */
function* describeAll(journal: Journal): Generator<Checkpoint> {
  let undoneFrom = Number.POSITIVE_INFINITY;
  for (const stored of journal.checkpoints()) {
    const undone = stored.id >= undoneFrom;
    if (!undone && stored.undoes !== null) undoneFrom = stored.undoes;
    const described = describeCheckpoint(stored, journal.changes(stored.id, stored.id), undone);
    if (described) yield described;
  }
}

const findLatestInEffect = (journal: Journal, before: number = Number.POSITIVE_INFINITY): number | undefined =>
  describeAll(journal).find(({ checkpoint, kind, undone }) => checkpoint < before && kind !== "undo" && !undone)
    ?.checkpoint;

function chooseCheckpoint(journal: Journal, wanted: number | undefined): StoredCheckpoint {
  const all = journal.checkpoints();
  const id = wanted ?? findLatestInEffect(journal);
  const found = all.find((stored) => stored.id === id);
  if (found) return found;
  if (wanted === undefined) {
    const remedy = all[0]?.kind === "undo" ? `\`rho undo ${all[0].id}\` takes the last undo back.` : undefined;
    throw new RhoError("no_checkpoint", { problem: "There is no turn or call to undo.", remedy });
  }
  const problem = `There is no checkpoint ${wanted}.`;
  throw new RhoError("no_checkpoint", { problem, remedy: "`rho checkpoints` lists those that are kept." });
}

interface PreparedUndo {
  plan: Plan;
  described: UndoPlan;
  current: ReadonlyMap<string, Entry>;
}

/** Picks the changes at or under `names`. An empty name stands for everything outside git's folders. */
function filterChanges(changes: StoredChange[], names: string[], checkpoint: number): StoredChange[] {
  const wanted = new Set(names);
  const databases = new Set(
    changes.flatMap(({ name, before, after }) => ([before, after].some(isDatabase) ? name : [])),
  );
  for (const name of names)
    if (databases.has(toMainFile(name))) for (const file of databaseFiles(name)) wanted.add(file);
  const chosen = changes.filter(({ name }) => isAtOrUnder(wanted, name) || (wanted.has("") && !getGitRole(name, true)));
  const touched = new Set(chosen.flatMap(({ name }) => [name, ...foldersAbove(name), ""]));
  const untouched = names.filter((name) => !touched.has(name));
  if (untouched.length === 0) return chosen;
  const problem = `No turn or call has changed ${listSome(untouched.map((name) => name || "a file"))} since checkpoint ${checkpoint}.`;
  throw invalidInput(problem, "`rho checkpoints` shows what each one changed.");
}

/** If the changes checked out another branch, finds the files in which the two branches differ. */
async function findSwitch(
  tree: Tree,
  changes: StoredChange[],
  current: PreparedUndo["current"],
): Promise<BranchSwitch | undefined> {
  const head = `${tree.outerGit?.own ?? ".git"}/HEAD`;
  const moves = changes.filter(({ name, before, after }) => name === head && !isSameVersion(before, after));
  const earliest = (name: string): Version | undefined =>
    (changes.find((change) => change.name === name) ?? { before: current.get(name)?.version }).before;
  // A branch that didn't exist before is taken to start at its `origin` branch. With none, no switch is reported.
  const [from, to] = [moves[0]?.before, moves.at(-1)?.after].map((version) => {
    const branch = findBranch(head, version);
    const tip = branch ? (earliest(branch) ?? earliest(branch.replace("/heads/", "/remotes/origin/"))) : version;
    return tip?.kind === "ref" ? tip.value : undefined;
  });
  return from && to ? { head, files: await listChangedFiles(tree, head, [from, to]) } : undefined;
}

/** The caller must hold the recorder's lock. */
export async function listCheckpoints(recorder: Recorder, signal?: AbortSignal): Promise<Checkpoint[]> {
  await recorder.catchUp(signal);
  return [...describeAll(recorder.journal)].reverse();
}

export function describeUndosSince(journal: Journal, time: number): string | undefined {
  const undos = journal.checkpoints().filter((stored) => stored.kind === "undo" && stored.time >= time);
  const changes = undos.toReversed().flatMap(({ id }) => journal.changes(id, id));
  const net = undos[0] && describeCheckpoint(undos[0], changes, false);
  if (!net) return undefined;
  const more = net.files > net.paths.length && `${net.files - net.paths.length} more files`;
  const what = [...net.paths.map((path) => JSON.stringify(path)), more, net.git && "git's branches or index"];
  return `Since your last reply, the user has undone earlier work. That changed ${what.filter(Boolean).join(", ")}. Look at them again before you rely on them, and redo nothing unless you are asked to.`;
}

/** Plans an undo, and changes nothing in the project. The caller must hold the recorder's lock. */
export async function prepareUndo(recorder: Recorder, choice: UndoChoice, signal?: AbortSignal): Promise<PreparedUndo> {
  const { journal, tree } = recorder;
  await recorder.catchUp(signal);
  // Scanning everything also finds the objects that `git gc` has pruned since, which the undo may need to restore.
  const whole = journal.head.isWhole ? await recorder.sync({ signal }) : undefined;
  const target = chooseCheckpoint(journal, choice.checkpoint);
  const only = choice.only?.map((path) => relative(tree.root, realEntry(resolve(tree.root, path))));
  const all = journal.changes(target.id).filter(({ name }) => tree.isReachable(name));
  const changes = only ? filterChanges(all, only, target.id) : all;
  const current = whole ?? (await recorder.sync({ names: [...new Set(changes.map(({ name }) => name))], signal }));
  const plan = planUndo({
    changes,
    current,
    otherWorktreeNames: listOtherWorktreeNames(tree),
    switched: await findSwitch(tree, changes, current),
    canRestore: (version) => canRestore(journal.contents, version),
    findHolder: (name) => findHolder(tree.toTextPath(name), tree.root),
    overwrite: choice.overwrite ?? false,
  });
  const later = [...new Set(changes.map(({ checkpoint }) => checkpoint))].filter((id) => id > target.id);
  const scope = {
    later: later.sort((a, b) => a - b),
    earlier: findLatestInEffect(journal, target.id) ?? null,
    ...(only && { only: only.map((name) => name || ".") }),
  };
  return { plan, current, described: describePlan(plan, target, scope, recorder) };
}

/** Takes the lock at a moment when no work is changing files. */
async function lockWhenIdle(recorder: Recorder, signal?: AbortSignal): Promise<Disposable> {
  for (const deadline = performance.now() + MAX_WAIT_MS; ; await sleep(50, undefined, { signal })) {
    using held = new DisposableStack();
    held.use(await recorder.lock(signal));
    const running = recorder.openSpans().find(({ diedAt }) => diedAt === undefined);
    if (!running) return held.move();
    if (performance.now() < deadline) continue;
    throw new RhoError("busy", {
      problem: `A ${running.cause.kind} is changing the project's files (${running.cause.by}), so nothing was undone.`,
      remedy: "Wait for it, or stop it.",
    });
  }
}

export async function undo(recorder: Recorder, choice: UndoChoice, signal?: AbortSignal): Promise<Undone> {
  const { journal, tree } = recorder;
  using _lock = await lockWhenIdle(recorder, signal);
  const { plan, described, current } = await prepareUndo(recorder, choice, signal);
  const { checkpoint } = described;
  if (choice.digest !== undefined && choice.digest !== described.digest) {
    throw new RhoError("stale", {
      problem: "The files have changed since that diff was shown, so nothing was undone.",
      remedy: "Undo again, to see the new one.",
    });
  }
  if (plan.steps.length === 0) return { ...described, redo: null };

  const by = `undo of ${checkpoint}${described.only ? `, for ${listSome(described.only, 3)}` : ""}`;
  const cause: Cause = { id: randomUUID(), kind: "undo", by, time: Date.now() };
  const planned = new Map(plan.steps.map(({ name }) => [name, current.get(name)]));
  using held = await recorder.begin(cause, [...planned.keys()], signal);
  const failures = await restore(plan.steps, { tree, contents: journal.contents, planned });
  await recorder.end(held);
  const redo = journal.findCheckpoint(cause.id) ?? null;
  if (failures.size > 0) {
    const reasons = [...failures].map(([name, why]) => `${displayName(name)} (${why})`);
    throw new RhoError("undo_incomplete", {
      problem: `${failures.size} of ${plan.steps.length} paths were not put back: ${listSome(reasons, 5)}.`,
      remedy: `Fix the cause, then run \`rho undo ${checkpoint}\` again${choice.only ? ", with the same --only" : ""}.`,
    });
  }
  if (redo !== null && !choice.only) await journal.write(() => journal.markAsUndoing(redo, checkpoint));
  return { ...described, redo };
}
