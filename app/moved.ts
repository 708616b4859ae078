import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { explain } from "../generations/store/database.ts";
import { DATABASE_FILE, Store } from "../generations/store/store.ts";
import { RhoError } from "../kernel/errors.ts";
import { LOCKFILE } from "../lockfile/lockfile.ts";
import { realPath } from "../sandbox/paths.ts";
import { type Project, stateFolder } from "./project.ts";

// State is found by the project's path, so a project that has moved starts empty until a person adopts its state.

/** Holds the path of the project that a state folder belongs to. */
const ROOT_FILE = "project.txt";
const GUESSES = 3;

export function noteRoot({ state, root }: Project): void {
  const file = join(state, ROOT_FILE);
  try {
    if (!existsSync(file) || readFileSync(file, "utf8") !== root) writeFileSync(file, root);
  } catch (error) {
    throw explain(error, file);
  }
}

/** Projects that have state and are no longer where they were, those of the same name first. */
function goneProjects({ home, root }: Project): string[] {
  const files = readdirSync(join(home, "projects")).map((name) => join(home, "projects", name, ROOT_FILE));
  const gone = files.flatMap((file) => (existsSync(file) ? [readFileSync(file, "utf8")] : []));
  const rank = (path: string): number => Number(basename(path) !== basename(root));
  return gone.filter((path) => path && !existsSync(path)).sort((a, b) => rank(a) - rank(b));
}

export function emptyNotice(project: Project): string | undefined {
  if (!existsSync(join(project.root, LOCKFILE))) return undefined;
  const guesses = goneProjects(project).slice(0, GUESSES);
  return (
    `This project has a ${LOCKFILE}, but starts empty: nothing has been approved at this path. ` +
    "In a new clone, run `rho propose`. If the project has moved, `rho adopt OLD-PATH` carries its state over." +
    (guesses.length > 0 ? ` rho has state for ${guesses.join(" and ")}, where there is nothing now.` : "")
  );
}

export interface Adopted {
  from: string;
  generation: number;
  /** True if the old path is still there, and so keeps its state too. */
  copied: boolean;
  /** Where the state that this path had was put. */
  setAside: string | null;
}

/** Opens the state and keeps every other process out of it. */
async function seize(folder: string): Promise<Store> {
  const store = await Store.open(folder);
  if (store.db.seize()) return store;
  store[Symbol.dispose]();
  throw new RhoError("busy", { problem: `A running rho is using ${folder}.`, remedy: "Stop it, and adopt again." });
}

/** Gives this project the state that `oldPath` had. Whatever state it had itself is set aside, never deleted. */
export async function adopt(project: Project, oldPath: string): Promise<Adopted> {
  const { state, root, home } = project;
  const from = realPath(resolve(project.cwd, oldPath));
  const old = stateFolder(home, from);
  if (from === root || !existsSync(join(old, DATABASE_FILE))) {
    throw new RhoError("invalid_input", {
      problem: from === root ? "That is where the project is now." : `rho has no state for a project at ${from}.`,
      remedy: "Give the path that the project's root had before it moved.",
    });
  }
  const copied = existsSync(from);
  const setAside = existsSync(state) ? `${state}.before-${Date.now()}` : null;
  let generation: number;
  {
    using source = await seize(old);
    using own = setAside ? await seize(state) : undefined;
    if (own && own.head.generation > 0) {
      throw new RhoError("denied", {
        problem: `This path has a history of its own, up to generation ${own.head.generation}, and two can't be merged.`,
        remedy: `To give that one up, move ${state} away, and adopt again.`,
      });
    }
    generation = source.head.generation;
  }
  try {
    const staged = copied ? `${state}.adopting` : old;
    if (copied) {
      rmSync(staged, { recursive: true, force: true });
      mkdirSync(staged, { mode: 0o700 }); // A copy of a folder doesn't get its mode.
      cpSync(old, staged, { recursive: true });
    }
    if (setAside) renameSync(state, setAside);
    renameSync(staged, state);
    noteRoot(project);
  } catch (error) {
    throw explain(error, state);
  }
  return { from, generation, copied, setAside };
}
