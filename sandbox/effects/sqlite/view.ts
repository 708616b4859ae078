// What a database process sees of the project, inside bubblewrap. SQLite creates and removes files beside a database,
// so the process is given the database's folder and not only the file.
import { join } from "node:path";
import { entryAt, tryListFolder } from "../../../base/files.ts";
import { isWithin } from "../../../base/paths.ts";
import { isKeyFile } from "../../secrets/key-files.ts";
import { type Bounds, listProtectedPaths, PROTECTED_NAMES } from "../files/rules.ts";

export interface View {
  /** A real path. */
  folder: string;
  isWritable: boolean;
}

/** A folder that was replaced has another key, since a process would go on seeing the old one. */
export const toViewKey = (view: View | undefined): string =>
  view ? `${view.isWritable} ${entryAt(view.folder)?.ino} ${view.folder}` : "";

/** Bubblewrap's options that show the folder, less rho's state, protected paths and the files of keys that are in it. */
export function listMounts({ folder, isWritable }: View, bounds: Bounds): string[] {
  const named = tryListFolder(folder).filter(({ name }) => isKeyFile(name) || PROTECTED_NAMES.includes(name));
  const covered = [
    ...named.map(({ name }) => join(folder, name)),
    ...bounds.hidden,
    ...(isWritable ? [...bounds.readOnly, ...listProtectedPaths(bounds.root)] : []),
  ].filter((path) => path !== folder && isWithin(folder, path));
  const outermost = [...new Set(covered)].filter((path) => !covered.some((top) => top !== path && isWithin(top, path)));
  const cover = (path: string): string[] => {
    const entry = entryAt(path);
    return entry?.isDirectory() ? ["--tmpfs", path] : entry?.isFile() ? ["--ro-bind", "/dev/null", path] : [];
  };
  return [isWritable ? "--bind" : "--ro-bind", folder, folder, ...outermost.flatMap(cover)];
}
