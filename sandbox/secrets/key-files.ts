import { foldCase } from "../../base/paths.ts";

/** Where other programs keep keys, by convention. */
const KEY_FILES = [
  /(^|\/)\.env(\.[^/]*)?(?<!\.(example|sample|template|dist))$/,
  /(^|\/)\.(envrc|npmrc|netrc|pypirc|pgpass|git-credentials|dev\.vars)$/,
  /(^|\/)\.(ssh|aws|gnupg|kube)(\/|$)/,
  // A remote's URL can hold a token.
  /(^|\/)\.git\/(.*\/)?config(\.worktree)?$/s,
];

/** Whether a path from the project's root is a key file, such as `.env`, or is in a key folder, such as `.ssh`. */
export function isKeyFile(path: string): boolean {
  const folded = foldCase(path);
  return KEY_FILES.some((pattern) => pattern.test(folded));
}
