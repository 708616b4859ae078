// Each project that has been at a path has its own numbered state folder, and the highest number is the current one. No
// folder is renamed when a project is replaced, so a running rho never finds another project's files in its own.

import { hash } from "node:crypto";
import { basename, join } from "node:path";
import { tryListFolder } from "../../../base/files.ts";
import { belongsTo } from "./identity.ts";

function toBaseName(root: string): string {
  const name = basename(root).replace(/[^\w.-]+/g, "-");
  return `${name.slice(0, 40)}-${hash("sha256", root).slice(0, 16)}`;
}

const toStateFolder = (home: string, root: string, number: number): string =>
  join(home, "projects", toBaseName(root) + (number > 1 ? `.${number}` : ""));

/** Lists the numbers of this path's state folders, highest first. */
function listNumbers(home: string, root: string): number[] {
  const first = toBaseName(root);
  // If the folder can't be read, opening the state will say what is wrong.
  const names = tryListFolder(join(home, "projects")).map(({ name }) => name);
  return names
    .filter((name) => name.startsWith(first) && /^(\.[1-9]\d*)?$/.test(name.slice(first.length)))
    .map((name) => Number(name.slice(first.length + 1) || 1))
    .sort((a, b) => b - a);
}

export const listStates = (home: string, root: string): string[] =>
  listNumbers(home, root).map((number) => toStateFolder(home, root, number));

/** The folder of the last project that rho was used in at this path. */
export const stateFolder = (home: string, root: string): string =>
  listStates(home, root)[0] ?? toStateFolder(home, root, 1);

export interface FoundState {
  /** This project's state folder, in `RHO_HOME/projects/`. */
  state: string;
  /** Set if this project has replaced another at its path. `state` is then a new folder, which doesn't exist yet. */
  displaced?: true;
}

/** Finds this project's state folder, without creating it. */
export function findState(home: string, root: string, env: NodeJS.ProcessEnv): FoundState {
  const [last] = listNumbers(home, root);
  const state = toStateFolder(home, root, last ?? 1);
  if (last === undefined || belongsTo({ state, root }, env)) return { state };
  return { state: toStateFolder(home, root, last + 1), displaced: true };
}
