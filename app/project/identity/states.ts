// The state folders of one path. Each project that has been there has its own, numbered, and the last is the current one.
// So setting state aside renames nothing, and a rho that is still running never finds another project's files under it.

import { hash } from "node:crypto";
import { basename, join } from "node:path";
import { tryListFolder } from "../../../base/files.ts";
import { belongsTo } from "./identity.ts";

function firstName(root: string): string {
  const name = basename(root).replace(/[^\w.-]+/g, "-");
  return `${name.slice(0, 40)}-${hash("sha256", root).slice(0, 16)}`;
}

const numbered = (home: string, root: string, number: number): string =>
  join(home, "projects", firstName(root) + (number > 1 ? `.${number}` : ""));

/** Highest first. */
function numbersInUse(home: string, root: string): number[] {
  const first = firstName(root);
  // If the folder can't be read, opening the state will say what is wrong.
  const names = tryListFolder(join(home, "projects")).map(({ name }) => name);
  return names
    .filter((name) => name.startsWith(first) && /^(\.[1-9]\d*)?$/.test(name.slice(first.length)))
    .map((name) => Number(name.slice(first.length + 1) || 1))
    .sort((a, b) => b - a);
}

/** Every state folder of this path, newest first. */
export const statesAt = (home: string, root: string): string[] =>
  numbersInUse(home, root).map((number) => numbered(home, root, number));

/** The folder of the last project that rho was used in at this path. */
export const stateFolder = (home: string, root: string): string => statesAt(home, root)[0] ?? numbered(home, root, 1);

export interface FoundState {
  /** This project's folder under `home`. */
  state: string;
  /** Another project was the last at this path, and `state` has yet to be made. */
  displaced?: true;
}

/** Writes nothing. */
export function findState(home: string, root: string, env: NodeJS.ProcessEnv): FoundState {
  const [last] = numbersInUse(home, root);
  const state = numbered(home, root, last ?? 1);
  if (last === undefined || belongsTo({ state, root }, env)) return { state };
  return { state: numbered(home, root, last + 1), displaced: true };
}
