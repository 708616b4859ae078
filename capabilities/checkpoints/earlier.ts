// Tells a call that has failed what its programs replaced, so that it can put that back.
import { chmodSync, linkSync } from "node:fs";
import type { Earlier, WorkStart } from "../../generations/checkpointer.ts";
import type { ContentStore } from "../../generations/store/contents.ts";
import { canRestore } from "./copier.ts";
import type { Cause, Journal } from "./journal.ts";
import type { Tree } from "./tree.ts";
import { isSameVersion, type Version } from "./versions.ts";

export function workStart({ db }: Journal, cause: Cause): WorkStart {
  return { cause, lastChange: db.get<{ id: number | null }>("SELECT max(id) AS id FROM changes")?.id ?? 0 };
}

function toEarlier(contents: ContentStore, version: Version | undefined): Earlier | undefined {
  if (!version) return { kind: "absent" };
  if (version.kind === "ref" || !canRestore(contents, version)) return undefined;
  if (version.kind === "folder") return { kind: "folder", mode: version.mode };
  if (version.kind === "link") return { kind: "symlink", target: Buffer.from(version.target, "latin1").toString() };
  const writeTo = async (path: string): Promise<void> => {
    if (version.copy) await contents.writeTo(version.copy, path);
    else linkSync(contents.pathOf(version.link ?? ""), path);
    chmodSync(path, version.mode);
  };
  return { kind: "file", writeTo };
}

type Row = { name: string; before: string | null; after: string | null; is_unsure: number };

const parse = (column: string | null | undefined): Version | undefined => (column ? JSON.parse(column) : undefined);

export function changedSince({ db, contents }: Journal, tree: Tree, start: WorkStart): Map<string, Earlier> {
  const sql = `SELECT name, before, after, is_unsure FROM changes
               WHERE id > ? AND checkpoint IN (SELECT id FROM checkpoints WHERE cause = ?) ORDER BY id`;
  const found = new Map<string, Earlier>();
  for (const [name, rows] of Map.groupBy(db.all<Row>(sql, start.lastChange, start.cause.id), (row) => row.name)) {
    const now = db.get<{ version: string }>("SELECT version FROM entries WHERE name = ?", name)?.version;
    const [before, after] = [parse(rows[0]?.before), parse(rows.at(-1)?.after)];
    if (rows.some((row) => row.is_unsure) || !isSameVersion(after, parse(now)) || isSameVersion(before, after))
      continue;
    const [real, earlier] = [tree.reaches(name) && tree.pathOf(name), toEarlier(contents, before)];
    if (typeof real === "string" && earlier) found.set(real, earlier);
  }
  return found;
}
