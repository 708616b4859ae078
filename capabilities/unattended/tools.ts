import { resolve } from "node:path";
import type { Json } from "../../base/json.ts";
import { realPath } from "../../base/paths.ts";
import type { Call } from "../../kernel/capability.ts";
import { whatItWrites } from "../../kernel/hints.ts";

export const changesNoFile = ({ hints }: Call): boolean => whatItWrites(hints) === "nothing";

/** The real path of the one file that a call of `write` or `edit` changes. It is undefined for any other tool. */
export function findWrittenFile(root: string, input: Json, call: Call): string | undefined {
  if (call.owner !== "files" || changesNoFile(call)) return undefined;
  return realPath(resolve(root, (input as { path: string }).path));
}
