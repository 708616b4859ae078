// Lists the checkpoints, and goes back to one.

import { randomUUID } from "node:crypto";
import { relative, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RhoError } from "../../base/errors.ts";
import { realEntry } from "../../base/paths.ts";
import { listSome } from "../../base/text.ts";
import { canRestore } from "./copier.ts";
import { databaseFiles, findHolder, isDatabase, mainFileOf } from "./databases.ts";
import { branchOf, filesBetween, gitRoleOf, namesOfOtherWorktrees } from "./git-files.ts";
import type { Cause, Journal, StoredChange, StoredCheckpoint } from "./journal.ts";
import { type Plan, planUndo, type Switch } from "./plan.ts";
import type { Recorder } from "./recorder.ts";
import { type Checkpoint, describeCheckpoint, describePlan, type UndoPlan } from "./report.ts";
import { restore } from "./restore.ts";
import type { Entry } from "./scan.ts";
import { shownName, type Tree } from "./tree.ts";
import { foldersAbove, isAtOrUnder, isSameVersion, type Version } from "./versions.ts";

/** How long an undo waits for a call that is changing files. */
const PATIENCE_MS = 2000;

export interface UndoChoice {
  /** Without it, the latest turn or call that is still in effect. */
  checkpoint?: number;
  /** Only these files and folders, by their paths from the project's root. */
  only?: string[];
  /** Also takes back what a person has changed since in those files. */
  overwrite?: boolean;
  /** That of the plan that a person was shown. If the plan is another by now, nothing is done. */
  digest?: string;
}

export interface Undone extends UndoPlan {
  /** The checkpoint that takes this undo back. Null if it changed nothing. */
  redo: number | null;
}

export interface UndoOptions {
  recorder: Recorder;
  redact(text: string): string;
  signal?: AbortSignal;
}

/** Newest first. */
function* describeAll(journal: Journal): Generator<Checkpoint> {
  let undoneFrom = Number.POSITIVE_INFINITY;
  for (const stored of journal.checkpoints()) {
    const undone = stored.id >= undoneFrom;
    if (!undone && stored.undoes !== null) undoneFrom = stored.undoes;
    const described = describeCheckpoint(stored, journal.changes(stored.id, stored.id), undone);
    if (described) yield described;
  }
}

/** Records what work that was cut off, or that is still under way, has changed so far. */
async function catchUp({ recorder, signal }: UndoOptions): Promise<void> {
  const spans = recorder.openSpans();
  if (spans.length === 0) return;
  await recorder.sync({
    names: spans.every((span) => span.names) ? spans.flatMap((span) => span.names ?? []) : undefined,
    signal,
  });
}

/** Oldest first. */
export async function listCheckpoints(options: UndoOptions): Promise<Checkpoint[]> {
  using _lock = await options.recorder.lock(options.signal);
  await catchUp(options);
  return [...describeAll(options.recorder.journal)].reverse();
}

export async function findCheckpoint(cause: string, options: UndoOptions): Promise<number | undefined> {
  using _lock = await options.recorder.lock(options.signal);
  await catchUp(options);
  return options.recorder.journal.checkpointOf(cause);
}

export function describeUndosSince(journal: Journal, time: number): string | undefined {
  const undos = journal.checkpoints().filter((stored) => stored.kind === "undo" && stored.time >= time);
  const net =
    undos[0] &&
    describeCheckpoint(
      undos[0],
      undos.toReversed().flatMap(({ id }) => journal.changes(id, id)),
      false,
    );
  if (!net) return undefined;
  const more = net.files > net.paths.length && `${net.files - net.paths.length} more files`;
  const what = [...net.paths.map((path) => JSON.stringify(path)), more, net.git && "git's branches or index"];
  return `Since your last reply, the user has undone earlier work. That changed ${what.filter(Boolean).join(", ")}. Look at them again before you rely on them, and redo nothing unless you are asked to.`;
}

const latestInEffect = (journal: Journal, before: number = Number.POSITIVE_INFINITY): number | undefined =>
  describeAll(journal).find(({ checkpoint, kind, undone }) => checkpoint < before && kind !== "undo" && !undone)
    ?.checkpoint;

function chooseCheckpoint(journal: Journal, wanted: number | undefined): StoredCheckpoint {
  const all = journal.checkpoints();
  const id = wanted ?? latestInEffect(journal);
  const found = all.find((stored) => stored.id === id);
  if (found) return found;
  if (wanted === undefined) {
    const remedy = all[0]?.kind === "undo" ? `\`rho undo ${all[0].id}\` takes the last undo back.` : undefined;
    throw new RhoError("no_checkpoint", { problem: "There is no turn or call to undo.", remedy });
  }
  const problem = `There is no checkpoint ${wanted}.`;
  throw new RhoError("no_checkpoint", { problem, remedy: "`rho checkpoints` lists those that are kept." });
}

interface Prepared {
  plan: Plan;
  described: UndoPlan;
  current: ReadonlyMap<string, Entry>;
}

/** The changes at or under those names. An empty name stands for all that is outside git's folders. */
function narrow(changes: StoredChange[], names: string[], checkpoint: number): StoredChange[] {
  const wanted = new Set(names);
  const databases = new Set(
    changes.flatMap(({ name, before, after }) => ([before, after].some(isDatabase) ? name : [])),
  );
  for (const name of names)
    if (databases.has(mainFileOf(name))) for (const file of databaseFiles(name)) wanted.add(file);
  const chosen = changes.filter(({ name }) => isAtOrUnder(wanted, name) || (wanted.has("") && !gitRoleOf(name, true)));
  const touched = new Set(chosen.flatMap(({ name }) => [name, ...foldersAbove(name), ""]));
  const untouched = names.filter((name) => !touched.has(name));
  if (untouched.length === 0) return chosen;
  throw new RhoError("invalid_input", {
    problem: `No turn or call has changed ${listSome(untouched.map((name) => name || "a file"))} since checkpoint ${checkpoint}.`,
    remedy: "`rho checkpoints` shows what each one changed.",
  });
}

async function findSwitch(
  tree: Tree,
  changes: StoredChange[],
  current: Prepared["current"],
): Promise<Switch | undefined> {
  const head = `${tree.outerGit?.own ?? ".git"}/HEAD`;
  const moves = changes.filter(({ name, before, after }) => name === head && !isSameVersion(before, after));
  const earliest = (name: string): Version | undefined =>
    (changes.find((change) => change.name === name) ?? { before: current.get(name)?.version }).before;
  // A new branch starts where the old one is, unless git made it from a remote one.
  const [from, to] = [moves[0]?.before, moves.at(-1)?.after].map((version) => {
    const branch = branchOf(head, version);
    const tip = branch ? (earliest(branch) ?? earliest(branch.replace("/heads/", "/remotes/origin/"))) : version;
    return tip?.kind === "ref" ? tip.value : undefined;
  });
  return from && to ? { head, files: await filesBetween(tree, head, [from, to]) } : undefined;
}

async function prepare(choice: UndoChoice, options: UndoOptions): Promise<Prepared> {
  const { recorder, redact, signal } = options;
  const { journal, tree } = recorder;
  await catchUp(options);
  // A whole scan also finds the git objects that have been pruned since.
  const whole = journal.head.isWhole ? await recorder.sync({ signal }) : undefined;
  const target = chooseCheckpoint(journal, choice.checkpoint);
  const only = choice.only?.map((path) => relative(tree.root, realEntry(resolve(tree.root, path))));
  const all = journal.changes(target.id).filter(({ name }) => tree.reaches(name));
  const changes = only ? narrow(all, only, target.id) : all;
  const current = whole ?? (await recorder.sync({ names: [...new Set(changes.map(({ name }) => name))], signal }));
  const plan = planUndo({
    changes,
    current,
    othersNames: namesOfOtherWorktrees(tree),
    switched: await findSwitch(tree, changes, current),
    canRestore: (version) => canRestore(journal.contents, version),
    findHolder: (name) => findHolder(tree.textPathOf(name), tree.root),
    overwrite: choice.overwrite ?? false,
  });
  const later = [...new Set(changes.map(({ checkpoint }) => checkpoint))].filter((id) => id > target.id);
  const extent = {
    later: later.sort((a, b) => a - b),
    earlier: latestInEffect(journal, target.id) ?? null,
    ...(only && { only: only.map((name) => name || ".") }),
  };
  const describing = { root: tree.root, contents: journal.contents, redact };
  return { plan, current, described: describePlan(plan, target, extent, describing) };
}

/** What `undo` would do. */
export async function previewUndo(choice: UndoChoice, options: UndoOptions): Promise<UndoPlan> {
  using _lock = await options.recorder.lock(options.signal);
  return (await prepare(choice, options)).described;
}

/** Takes the lock at a moment when no work is changing files. */
async function lockWhenIdle({ recorder, signal }: UndoOptions): Promise<Disposable> {
  for (const deadline = performance.now() + PATIENCE_MS; ; await sleep(50, undefined, { signal })) {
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

export async function undo(choice: UndoChoice, options: UndoOptions): Promise<Undone> {
  const { recorder, signal } = options;
  const { journal, tree } = recorder;
  using _lock = await lockWhenIdle(options);
  const { plan, described, current } = await prepare(choice, options);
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
  const redo = journal.checkpointOf(cause.id) ?? null;
  if (failures.length > 0) {
    const named = listSome(
      failures.map(({ name, why }) => `${shownName(name)} (${why})`),
      5,
    );
    throw new RhoError("undo_incomplete", {
      problem: `${failures.length} of ${plan.steps.length} paths were not put back: ${named}.`,
      remedy: `Fix the cause, then run \`rho undo ${checkpoint}\` again${choice.only ? ", with the same --only" : ""}.`,
    });
  }
  if (redo !== null && !choice.only) await journal.write(() => journal.markAsUndoing(redo, checkpoint));
  return { ...described, redo };
}
