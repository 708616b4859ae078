// Sums up each change in one line: whether it needs attention, and why. Every front end draws these same words.
import { byName, clip, count, listSome } from "../../base/text.ts";
import { countCalls, type Evidence, type ReplayReport } from "../replay/report.ts";
import type { Change } from "./change.ts";
import type { Consequence } from "./consequences.ts";

/** `problem`: something that works would change or stop. `check`: a person must judge. `unproven`: no evidence. */
export type Level = "problem" | "check" | "unproven" | "fine";

/** Worst first. A plugin ranks by its first reason. */
const LEVELS = {
  failsAll: "problem",
  fails: "problem",
  gateDiffers: "problem",
  gateLost: "problem",
  different: "problem",
  stillCrashes: "problem",
  blocked: "problem",
  risk: "check",
  permission: "check",
  /** The new permissions are too long for a line. A front end must list them beside the summary. */
  manyPermissions: "check",
  sharedPermission: "check",
  emptyStorage: "check",
  removed: "check",
  storageLeft: "check",
  breakingSchema: "check",
  unknown: "unproven",
  noEvidence: "unproven",
  passed: "fine",
  fixed: "fine",
  noPermission: "fine",
  wording: "fine",
  packages: "fine",
  version: "fine",
  disabled: "fine",
} as const satisfies Record<string, Level>;

type Kind = keyof typeof LEVELS;
const KINDS = Object.keys(LEVELS);

export interface Reason {
  kind: Kind;
  level: Level;
  text: string;
}

export interface Summary extends Pick<Change, "plugin" | "from" | "to"> {
  /** That of its worst reason. */
  level: Level;
  /** Worst first. */
  reasons: Reason[];
}

type Found = Generator<[Kind, string]>;

// Boundary: plugin -> summary. A plugin picks names, paths and the keys of its output. Each is bounded here, and
// follows rho's own words, so that it can neither push a fact out of sight nor stand in for one.
const MAX_PERMISSIONS_CHARS = 160;
const MAX_QUOTED_CHARS = 48;

const listNames = (names: string[]): string =>
  listSome(
    names.map((name) => clip(name, 24)),
    2,
  );

const nameSubject = ({ kind, tool }: Evidence): string =>
  kind === "tool" ? tool : `its ${kind} ${kind === "gate" ? "on" : "to"} ${tool}`;

function findCommonestWay(calls: ReplayReport["calls"]): { way?: string; isShared: boolean } {
  const counts = new Map<string, number>();
  for (const { differences, times } of calls)
    for (const way of new Set(differences.flatMap((one) => (one.verdict === "different" ? one.summary : []))))
      counts.set(way, (counts.get(way) ?? 0) + times);
  const [way, most] = [...counts].sort(([, a], [, b]) => b - a)[0] ?? [];
  return { way, isShared: most === calls.reduce((sum, { times }) => sum + times, 0) };
}

function* findDifferences(replay: ReplayReport): Found {
  const { failing, groups, calls, crashes } = replay;
  const all = countCalls(replay);
  const ofAll = (some: number): string => `${some} of ${count(all, "past call")}`;
  if (failing > 0 && failing === all)
    yield ["failsAll", all > 1 ? `fails on all ${all} past calls` : "fails on its only past call"];
  else if (failing > 0) yield ["fails", `fails on ${ofAll(failing)}`];
  const changed = calls.filter(({ verdict, fails }) => verdict === "different" && !fails);
  const { gate: ofGates = [], other: others = [] } = Object.groupBy(changed, ({ kind }) =>
    kind === "gate" ? kind : "other",
  );
  /** Says how the calls differ: in the one way that they all do, or else in the commonest. */
  const describeWay = (some: typeof calls): string => {
    const [only, another] = new Set(some.map(({ group }) => groups[group]?.summary));
    const { way, isShared } = only && !another ? { way: only, isShared: true } : findCommonestWay(some);
    return way ? `${isShared ? "" : ", most often"}: ${clip(way.replaceAll("·", "."), MAX_QUOTED_CHARS)}` : "";
  };
  const gated = [...new Set(ofGates.map(({ tool }) => tool))];
  if (gated.length > 0) yield ["gateDiffers", `its gate on ${listNames(gated)} differs${describeWay(ofGates)}`];
  const differing = others.reduce((sum, { times }) => sum + times, 0);
  if (differing > 0) {
    const which = failing > 0 ? `${differing} more` : ofAll(differing);
    yield ["different", `${which} ${differing === 1 ? "differs" : "differ"}${describeWay(others)}`];
  }
  const crashing = crashes.filter(({ now }) => now === "crashes").length;
  if (crashing > 0) yield ["stillCrashes", count(crashing, "input still crashes", "inputs still crash")];
  const stillFailing = crashes.filter(({ now }) => now === "fails").length;
  if (stillFailing > 0)
    yield ["stillCrashes", count(stillFailing, "input that crashed still fails", "inputs that crashed still fail")];
}

function* findEvidence(replay: ReplayReport): Found {
  const { same, extended, different, unknown, usedToday, tools, crashes } = replay;
  const all = countCalls(replay);
  const [fixed = 0, unsure = 0] = ["fixed", "unknown"].map((how) => crashes.filter(({ now }) => now === how).length);
  if (unknown > 0) yield ["unknown", `can't tell for ${unknown} of ${count(all, "past call")}`];
  if (unsure > 0) yield ["unknown", `can't tell if it fixes ${count(unsure, "crash", "crashes")}`];
  const lacking = tools.filter((one) => countCalls(one) === 0);
  if (all === 0) yield ["noEvidence", tools.some(({ hasRun }) => hasRun) ? "no evidence" : "has never run"];
  else if (lacking.length > 0) yield ["noEvidence", `no evidence for ${listNames(lacking.map(nameSubject))}`];
  if (all > 0 && different + unknown === 0) {
    const gained = `${count(extended, "past call")} only ${extended === 1 ? "gains" : "gain"} fields`;
    const today = usedToday > 0 ? `, ${usedToday < all ? `${usedToday} ` : ""}using today's project` : "";
    if (extended === 0) yield ["passed", `${count(same, "past call")} the same${today}`];
    else yield ["passed", `${gained}${same > 0 ? `, ${same} the same` : ""}${today}`];
  }
  if (fixed > 0) yield ["fixed", `fixes ${count(fixed, "crash", "crashes")}`];
}

/** Says what keeps a replay from clearing a change, or nothing. */
export const describeDoubts = (replay: ReplayReport): string =>
  [...findDifferences(replay), ...findEvidence(replay)]
    .flatMap(([kind, text]) => (LEVELS[kind] === "fine" ? [] : text))
    .join("; ");

function* findPermissions({ from, permissionsAdded, permissionsInBrief, dangers, endangered }: Change): Found {
  if (permissionsAdded.length === 0) {
    if (from === null) yield ["noPermission", "no permissions"];
    return;
  }
  const object = listSome(endangered, 1);
  const hasRoom = object !== "" && object.length <= MAX_QUOTED_CHARS;
  const marks = dangers.map((danger) => (danger === "destroys" && hasRoom ? `destroys ${object}` : danger));
  if (marks.length > 0) yield ["risk", `risky: ${marks.join(", ")}`];
  if (permissionsInBrief.length > MAX_PERMISSIONS_CHARS)
    yield ["manyPermissions", count(permissionsAdded.length, "new permission")];
  else yield ["permission", `may ${from === null ? "" : "now "}${permissionsInBrief}`];
}

function* findOthers({ from, tools, packages, warnings }: Change): Found {
  const broken = tools.filter(({ breaking }) => breaking.length > 0).map(({ name }) => name);
  if (broken.length > 0) yield ["breakingSchema", `can break callers of ${listNames(broken)}`];
  // Replay can't see these, and a model reads them as instructions.
  const reworded = tools.filter(({ status, breaking }) => status === "changed" && breaking.length === 0);
  if (reworded.length > 0)
    yield ["wording", `new description or schema for ${listNames(reworded.map(({ name }) => name))}`];
  const arriving = packages.filter(({ to }) => to !== null).length;
  if (arriving > 0) yield ["packages", count(arriving, from === null ? "package" : "changed package")];
  if (warnings.length > 0 && broken.length === 0) yield ["version", "its version didn't rise"];
}

/** `change.warnings` must not hold the consequences yet. A change between two generations has no `replay`. */
export function summarize(change: Change, replay?: ReplayReport, consequences: Consequence[] = []): Summary {
  const { plugin, from, to, tools } = change;
  const found = consequences.map(({ kind, brief }): [Kind, string] => [kind, clip(brief, 2 * MAX_QUOTED_CHARS)]);
  if (to === null) found.push(["removed", `takes away ${listNames(tools.map(({ name }) => name)) || "the plugin"}`]);
  else found.push(...findPermissions(change), ...findOthers(change));
  if (to !== null && replay) found.push(...findDifferences(replay), ...findEvidence(replay));
  const reasons = found
    .sort(([a], [b]) => KINDS.indexOf(a) - KINDS.indexOf(b))
    .map(([kind, text]): Reason => ({ kind, level: LEVELS[kind], text }));
  return { plugin, from, to, level: reasons[0]?.level ?? "fine", reasons };
}

function rank({ reasons: [worst] }: Summary): number {
  if (!worst) return KINDS.length;
  return KINDS.indexOf(worst.kind === "manyPermissions" ? "permission" : worst.kind);
}

export const sortWorstFirst = (summaries: Summary[]): Summary[] =>
  summaries.toSorted((a, b) => rank(a) - rank(b) || byName(a.plugin, b.plugin));
