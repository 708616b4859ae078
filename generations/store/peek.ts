import { existsSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import { findEntryFile } from "../../sandbox/compile/snapshot.ts";
import { DATABASE_FILE } from "./store.ts";

export interface BuiltSource {
  sourceHash: string;
  /** The text of the plugin's entry file, such as its `index.ts`. */
  entry: string;
}

/** Reads a state folder's builds without creating any file, since the folder's `ctime` shows when rho last ran. */
export function peekAtBuilds(state: string): BuiltSource[] {
  const file = join(state, DATABASE_FILE);
  const url = pathToFileURL(file);
  if (!existsSync(`${file}-wal`)) url.search = "immutable=1";
  using db = new DatabaseSync(url, { readOnly: true });
  const rows = db.prepare("SELECT plugin, source_hash, sources FROM builds JOIN build_files USING (id)").all();
  return rows.map((row) => {
    const sources = JSON.parse(String(row.sources));
    const entry = String(sources[findEntryFile({ name: String(row.plugin), sources })]);
    return { sourceHash: String(row.source_hash), entry };
  });
}
