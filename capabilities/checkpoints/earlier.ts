// Finds the files that a failed call's programs replaced, so that the call can roll them back.

import type { ContentStore } from "../../base/sqlite/content-store.ts";
import type { EarlierEntry, WorkStart } from "../../generations/checkpointer.ts";
import { canRestore } from "./copier.ts";
import type { Journal } from "./journal.ts";
import { writeVersion } from "./restore.ts";
import type { Tree } from "./tree.ts";
import { isSameVersion, type Version } from "./versions.ts";

function toEarlier(contents: ContentStore, version: Version | undefined): EarlierEntry | undefined {
  if (!version) return { kind: "absent" };
  if (version.kind === "ref" || !canRestore(contents, version)) return undefined;
  if (version.kind === "folder") return { kind: "folder", mode: version.mode };
  if (version.kind === "link") return { kind: "symlink", target: Buffer.from(version.target, "latin1").toString() };
  return { kind: "file", writeTo: (path) => writeVersion(contents, version, path) };
}

export function changedSince(journal: Journal, tree: Tree, start: WorkStart): Map<string, EarlierEntry> {
  const found = new Map<string, EarlierEntry>();
  for (const [name, changes] of Map.groupBy(journal.changesBy(start.cause.id, start.lastChange), (one) => one.name)) {
    const [before, after] = [changes[0]?.before, changes.at(-1)?.after];
    if (changes.some(({ isUnsure }) => isUnsure) || isSameVersion(before, after)) continue;
    if (!isSameVersion(after, journal.versionAt(name))) continue;
    const [real, earlier] = [tree.isReachable(name) && tree.toPath(name), toEarlier(journal.contents, before)];
    if (typeof real === "string" && earlier) found.set(real, earlier);
  }
  return found;
}
