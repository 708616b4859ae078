// Lists the project's files that a glob matches, for the review's marks.
import { join, relative } from "node:path";
import { tryListFolder } from "../../../base/files.ts";
import { isWithin } from "../../../base/paths.ts";
import type { ProjectFile } from "../risk.ts";
import { compileGlob } from "./globs.ts";
import { listProtectedPaths, PROTECTED_NAMES } from "./rules.ts";

/** The search goes breadth first and blocks the host, so it stops after this many names. */
const MAX_NAMES = 20_000;
/** Third-party code, whose keys are fixtures. It is searched only for a glob that names it. */
const INSTALLED = /^(node_modules|venv|site-packages|__pycache__)$/;

/** Links are left out: a plugin's access is judged by where one leads, and that file is listed in its own right. */
export function listMatchingFiles(root: string, glob: string): ProjectFile[] {
  const matcher = compileGlob(glob);
  const files: ProjectFile[] = [];
  const folders = [root];
  const closed = listProtectedPaths(root);
  const isProtected = (path: string, real: string): boolean =>
    path.split("/").some((name) => PROTECTED_NAMES.includes(name)) || closed.some((place) => isWithin(place, real));
  let names = 0;
  for (const folder of folders) {
    if (names > MAX_NAMES) break;
    const prefix = folder === root ? "" : `${relative(root, folder)}/`;
    for (const entry of tryListFolder(folder)) {
      names++;
      const [path, real] = [(prefix + entry.name).normalize("NFC"), join(folder, entry.name)];
      if (entry.isFile() && matcher.match(path)) files.push({ path, real, isProtected: isProtected(path, real) });
      const isSkipped = INSTALLED.test(entry.name) && !glob.includes(entry.name);
      if (entry.isDirectory() && !isSkipped && matcher.match(path, true)) folders.push(real);
    }
  }
  return files;
}
