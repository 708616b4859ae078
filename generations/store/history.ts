import type { Database } from "../../base/sqlite/database.ts";
import type { Cause, Placement } from "../lifecycle/state.ts";
import type { PlacementRow } from "./slots.ts";

export interface Generation extends Cause {
  generation: number;
  time: number;
}

/** A generation that changed a plugin. `id` and `sourceHash` are the new build's, or null for a removal. */
interface PluginChange {
  generation: number;
  kind: Cause["kind"];
  id: string | null;
  sourceHash: string | null;
}

/** Every generation that was ever activated, and the builds that it held. */
export class GenerationLog {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Oldest first. */
  list(after = 0): Generation[] {
    const sql = "SELECT * FROM generations WHERE generation > ? ORDER BY generation";
    return this.#db.all<Generation>(sql, after).map((row) => ({ ...row }));
  }

  /** The build that the generation held for each plugin. */
  heldBy(generation: number): Map<string, Placement> {
    const rows = this.#db.all<PlacementRow & { plugin: string }>(
      "SELECT plugin, origin, build, max(generation) FROM placements WHERE generation <= ? GROUP BY plugin",
      generation,
    );
    return new Map(
      rows.map(({ plugin, origin, build }) => [plugin, { origin, build: JSON.parse(build ?? "null") ?? undefined }]),
    );
  }

  /** The generations later than `after` that changed the plugin, newest first. */
  changesTo(plugin: string, after = 0): PluginChange[] {
    const sql = `SELECT generation, kind, build ->> 'id' AS id, build ->> 'sourceHash' AS sourceHash
                 FROM placements JOIN generations USING (generation)
                 WHERE plugin = ? AND generation > ? ORDER BY generation DESC`;
    return this.#db.all(sql, plugin, after);
  }
}
