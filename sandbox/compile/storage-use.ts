// Storage needs no permission, so only a plugin's code shows whether it writes there.
import type { Bundle, Sources } from "../build.ts";
import type { PackageTree } from "./packages/tree.ts";

/** Any mention but a plain read counts, since `call.storage` may be renamed or passed on. */
const IN_OWN_CODE = /\bstorage\b(?!\.(?:get|list|entries)\b)/;
/** A package keeps its comments, so the word counts only as a property: read, quoted or destructured. */
const IN_A_PACKAGE = /\.storage\b|["'`]storage["'`]|[{,]\s*storage\s*[,:=}]/;
const SCRIPT = /\.[cm]?[jt]sx?$/;

function isInPackages({ packages }: PackageTree): boolean {
  for (const { files } of packages.values())
    for (const [path, { buffer, byteOffset, byteLength }] of files) {
      const bytes = Buffer.from(buffer, byteOffset, byteLength);
      if (SCRIPT.test(path) && bytes.includes("storage") && IN_A_PACKAGE.test(bytes.toString())) return true;
    }
  return false;
}

/** Errs towards true. It misses only code that computes the name, or that is loaded from the project as it runs. */
export function mayWriteStorage({ code, files }: Bundle, sources: Sources, tree: PackageTree): boolean {
  // A build with files can load those of its own that the bundle left out.
  const loadable = files ? Object.entries(sources).flatMap(([file, text]) => (SCRIPT.test(file) ? text : [])) : [];
  return [code, ...loadable].some((text) => IN_OWN_CODE.test(text)) || isInPackages(tree);
}
