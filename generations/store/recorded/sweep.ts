// The work that looks at all recorded content: keeping it within its limit, measuring it, and searching it.
import { ContentRows } from "../../../base/sqlite/content-store.ts";
import type { Database } from "../../../base/sqlite/database.ts";
import { type Groups, listPieces, readPacks } from "./groups.ts";
import type { RecordKind } from "./limits.ts";
import { Pacer } from "./pacer.ts";

export type Owner = { plugin: string; tool: string };
type LargeRecord = Owner & { id: number; kind: RecordKind; groups: string[] };

const DELETED_AT_ONCE = 500;

/** Lists the records that have content, those most worth keeping first: each tool's newest, then its next, and so on. */
function listLargeRecords(db: Database): LargeRecord[] {
  const sql = `
    SELECT id, plugin, tool, kind, groups FROM (
      SELECT *, row_number() OVER (PARTITION BY plugin, tool, kind, input_hash ORDER BY id DESC) AS repeat
      FROM (SELECT id, plugin, tool, kind, input_hash, groups FROM records WHERE groups IS NOT NULL))
    ORDER BY row_number() OVER (PARTITION BY plugin, tool, kind ORDER BY repeat, id DESC), id DESC`;
  return db.all<Omit<LargeRecord, "groups"> & { groups: string }>(sql).map((row) => {
    const groups: Groups = JSON.parse(row.groups);
    return { ...row, groups: Object.values(groups).flatMap((ids) => ids ?? []) };
  });
}

/** Finds the contents that these groups take, apart from the `known` ones. A known group's pieces are known too. */
async function findNew(rows: ContentRows, groups: string[], known: Set<string>, pacer: Pacer): Promise<Set<string>> {
  const found = new Set<string>();
  for (const group of groups) {
    if (known.has(group) || found.has(group)) continue;
    for (const id of listPieces(rows, group)) if (!known.has(id)) found.add(id);
    await pacer.pause();
  }
  return found;
}

export async function sweep(db: Database, limitBytes: number): Promise<number> {
  const [rows, pacer] = [new ContentRows(db), new Pacer()];
  /** It starts with all content, and loses what the kept records need. */
  const unneeded = rows.sizes();
  if (unneeded.size === 0) return 0;
  const sizes = new Map(unneeded);
  const dropped: number[] = [];
  for (const records of Map.groupBy(listLargeRecords(db), ({ kind }) => kind).values()) {
    const kept = new Set<string>();
    let keptBytes = 0;
    for (const { id, groups } of records) {
      const added = await findNew(rows, groups, kept, pacer);
      const bytes = added.values().reduce((sum, content) => sum + (sizes.get(content) ?? 0), 0);
      if (keptBytes + bytes > limitBytes) dropped.push(id);
      else {
        keptBytes += bytes;
        for (const content of added) kept.add(content);
      }
    }
    for (const content of kept) unneeded.delete(content);
  }
  // Whatever refers to a content goes before the content does, so that a kill in between leaves no dangling reference.
  await db.write(() => {
    for (const id of dropped) db.run("DELETE FROM records WHERE id = ?", id);
    for (const { digest, id } of db.all<{ digest: string; id: string }>("SELECT digest, id FROM known_groups"))
      if (unneeded.has(id) || !sizes.has(id)) db.run("DELETE FROM known_groups WHERE digest = ?", digest);
  });
  const ids = [...unneeded.keys()];
  for (let start = 0; start < ids.length; start += DELETED_AT_ONCE) {
    await db.write(() => {
      for (const id of ids.slice(start, start + DELETED_AT_ONCE)) rows.delete(id);
    });
    await pacer.pause();
  }
  await db.write(() => db.run("UPDATE head SET unswept_bytes = 0"));
  return unneeded.values().reduce((sum, bytes) => sum + bytes, 0);
}

/** Returns a function that gives a tool's bytes of content. What several tools need is divided evenly among them. */
export async function measureShares(db: Database): Promise<(owner: Owner) => number> {
  const [rows, pacer] = [new ContentRows(db), new Pacer()];
  const toKey = ({ plugin, tool }: Owner): string => `${plugin} ${tool}`;
  const needs = new Map<string, string[]>();
  const users = new Map<string, number>();
  for (const [key, records] of Map.groupBy(listLargeRecords(db), toKey)) {
    const ids = await findNew(
      rows,
      records.flatMap(({ groups }) => groups),
      new Set(),
      pacer,
    );
    needs.set(key, [...ids]);
    for (const id of ids) users.set(id, (users.get(id) ?? 0) + 1);
  }
  const sizes = rows.sizes();
  const findShare = (id: string): number => (sizes.get(id) ?? 0) / (users.get(id) ?? 1);
  return (owner) => Math.round(needs.get(toKey(owner))?.reduce((sum, id) => sum + findShare(id), 0) ?? 0);
}

/** Lists the records whose content holds the text, as it is or inside JSON, and those too damaged to tell. */
export async function findRecordsHolding(db: Database, text: string): Promise<number[]> {
  const [rows, pacer] = [new ContentRows(db), new Pacer()];
  const escaped = JSON.stringify(text).slice(1, -1);
  const spellings = [...new Set([text, escaped])].map((spelling) => Buffer.from(spelling));
  const holdsText = (bytes: Buffer): boolean => spellings.some((spelling) => bytes.includes(spelling));
  const records = listLargeRecords(db);
  const holders = new Set<string>();
  for (const id of new Set(records.flatMap(({ groups }) => groups))) {
    const packs = await readPacks(rows, id, pacer);
    if (!packs || packs.some(({ contents, values }) => holdsText(contents) || holdsText(values))) holders.add(id);
  }
  return records.filter(({ groups }) => groups.some((id) => holders.has(id))).map(({ id }) => id);
}
