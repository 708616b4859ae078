// `rho adopt`. A project's state (approvals, secrets, sessions) is tied to its path and its identity (see identity/).
// So a project that has moved, or has replaced another at its path, starts empty until it adopts the old state.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { syncFolder } from "../../base/durable.ts";
import { denied, invalidInput, RhoError } from "../../base/errors.ts";
import { realPath } from "../../base/paths.ts";
import { toStateError } from "../../base/sqlite/database.ts";
import { DATABASE_FILE, Store } from "../../generations/store/store.ts";
import { LOCKFILE } from "../../lockfile/lockfile.ts";
import { belongsTo, recordIdentity } from "./identity/identity.ts";
import { findState, listStates } from "./identity/states.ts";
import type { Project } from "./project.ts";

/** Holds the path of the project that a state folder belongs to. */
const ROOT_FILE = "project.txt";
const MAX_GUESSES = 3;

/** Records, in the state folder, which project it belongs to. */
export function recordProject(project: Project): void {
  const { state, root } = project;
  const file = join(state, ROOT_FILE);
  try {
    recordIdentity(project, process.env);
    if (!existsSync(file) || readFileSync(file, "utf8") !== root) writeFileSync(file, root);
  } catch (error) {
    throw toStateError(error, file);
  }
}

/** Lists the projects that have state but no longer exist at their path. Those with this project's name come first. */
function listMovedProjects({ home, root }: Project): string[] {
  const files = readdirSync(join(home, "projects")).map((name) => join(home, "projects", name, ROOT_FILE));
  const gone = files.flatMap((file) => (existsSync(file) ? [readFileSync(file, "utf8")] : []));
  const rank = (path: string): number => Number(basename(path) !== basename(root));
  return [...new Set(gone)].filter((path) => path && !existsSync(path)).sort((a, b) => rank(a) - rank(b));
}

/** If other projects were at this path before, returns a notice of where their state is and how to adopt it. */
export function describeSetAsideState({ home, root, state }: Project): string | undefined {
  const earlier = listStates(home, root).filter((other) => other !== state);
  if (earlier.length === 0) return undefined;
  const kept = "approvals, secrets, sessions and checkpoints are set aside in";
  const own = earlier.find((other) => belongsTo({ state: other, root }, process.env));
  const why = "Another project was at this path before, so this one starts empty.";
  if (own) return `${why} Its own earlier ${kept} ${own}, and \`rho adopt\` brings them back.`;
  return (
    `${why} That project's ${kept} ${earlier[0]}. If this is the same project, \`rho adopt\` brings them back. ` +
    `If it has moved, run \`rho adopt\` there with ${root} as the old path.`
  );
}

export function emptyNotice(project: Project): string | undefined {
  const setAside = describeSetAsideState(project);
  if (setAside) return setAside;
  if (!existsSync(join(project.root, LOCKFILE))) return undefined;
  const guesses = listMovedProjects(project).slice(0, MAX_GUESSES);
  return (
    `This project has a ${LOCKFILE}, but starts empty: nothing has been approved at this path. ` +
    "In a new clone, run `rho propose`. If the project has moved, `rho adopt OLD-PATH` carries its state over." +
    (guesses.length > 0 ? ` rho has state for ${guesses.join(" and ")}, where there is nothing now.` : "")
  );
}

export interface Adopted {
  from: string;
  generation: number;
  /** True if the project at the old path is still there, and so keeps its state too. */
  copied: boolean;
  /** Where the state that this project had before adopting was moved, or null if it had none. */
  setAside: string | null;
}

async function openExclusively(folder: string): Promise<Store> {
  const store = await Store.open(folder);
  if (store.seize()) return store;
  store[Symbol.dispose]();
  throw new RhoError("busy", { problem: `A running rho is using ${folder}.`, remedy: "Stop it, and adopt again." });
}

/** Returns the old project's path and its state folders, newest first. `given` is that path, or a state folder. */
function findSourceStates({ cwd, home }: Project, given: string): { from: string; states: string[] } {
  const path = realPath(resolve(cwd, given));
  if (dirname(path) !== join(home, "projects") || !existsSync(join(path, ROOT_FILE))) {
    return { from: path, states: listStates(home, path) };
  }
  return { from: readFileSync(join(path, ROOT_FILE), "utf8"), states: [path] };
}

/** Prefers a state folder that belongs to this project, then one with approvals, and then the newest. */
async function chooseState({ root }: Project, states: string[]): Promise<string | undefined> {
  const own = states.filter((state) => belongsTo({ state, root }, process.env));
  const candidates = own.length > 0 ? own : states;
  for (const state of candidates) {
    using store = await Store.open(state);
    if (store.head.generation > 0) return state;
  }
  return candidates[0];
}

/** Gives this project the state that `oldPath` had. Its own state folder is renamed, never deleted. */
export async function adopt(project: Project, oldPath: string = project.root): Promise<Adopted> {
  const { state, root, home } = project;
  const { from, states } = findSourceStates(project, oldPath);
  const others = states.filter((other) => other !== state && existsSync(join(other, DATABASE_FILE)));
  // Must precede `chooseState`: opening a state changes its folder's times, which `findState` reads as the last run.
  const inUse = existsSync(from) ? findState(home, from, process.env).state : undefined;
  const old = await chooseState(project, others);
  if (!old) {
    throw invalidInput(
      from === root ? "No state is set aside for this path." : `rho has no state for a project at ${from}.`,
      "Give the path that the project's root had before it moved.",
    );
  }
  const copied = inUse === old;
  const setAside = existsSync(state) ? `${state}.before-${Date.now()}` : null;
  let generation: number;
  {
    using source = await openExclusively(old);
    using own = setAside ? await openExclusively(state) : undefined;
    if (own && own.head.generation > 0) {
      throw denied(
        `This project has a history of its own, up to generation ${own.head.generation}, and two can't be merged.`,
        `To give that one up, move ${state} away, and adopt again.`,
      );
    }
    generation = source.head.generation;
  }
  try {
    const staged = copied ? `${state}.adopting` : old;
    if (copied) {
      rmSync(staged, { recursive: true, force: true });
      mkdirSync(staged, { mode: 0o700 }); // `cpSync` wouldn't make the new folder private.
      cpSync(old, staged, { recursive: true });
    }
    if (setAside) renameSync(state, setAside);
    renameSync(staged, state);
    // If rho is killed just before this line, the state still has its old identity. Another `rho adopt` fixes that.
    recordIdentity(project, process.env, true);
    recordProject(project);
    syncFolder(dirname(state));
  } catch (error) {
    throw toStateError(error, state);
  }
  return { from, generation, copied, setAside };
}
