import { RhoError } from "../../base/errors.ts";
import { orUndefined, tryParseJson } from "../../base/fallback.ts";
import { rhoBuildId } from "../../base/installation.ts";
import type { Database } from "../../base/sqlite/database.ts";
import {
  type Build,
  type Bundle,
  buildId,
  type Declaration,
  hashBundle,
  hashChunk,
  hashSources,
  type Runnable,
  type Sources,
} from "../../sandbox/build.ts";
import { NO_PERMISSIONS } from "../../sandbox/permissions.ts";
import type { BuildRef } from "../lifecycle/state.ts";

/** A build's declaration is checked against its id when it is loaded, and its other parts when they are read. */
export interface StoredBuild extends Runnable {
  sourceHash: string;
  declaration: Declaration;
  sources(): Sources;
  readChunk(hash: string): Uint8Array | undefined;
}

interface Row {
  id: string;
  source_hash: string;
  bundle_hash: string;
  declaration: string;
}

const damaged = (id: string): RhoError =>
  new RhoError("corrupt", {
    problem: `The stored build ${id.slice(0, 12)} no longer matches its hash, so it will not run.`,
    remedy: "`rho propose --retry` builds it again from the plugins folder.",
  });

const prunedMeanwhile = (): RhoError =>
  new RhoError("pruned", {
    problem: "While this call ran, its build was replaced and then pruned.",
    remedy: "Call the tool again, to use its new version.",
  });

// Boundary: disk -> host. A build may have been corrupted or edited since approval, so reads check its hashes.
export class Builds {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Call this inside a transaction. Storing a build again repairs a damaged copy. */
  put({ id, sourceHash, sources, bundle, chunks = new Map(), declaration }: Build): void {
    const row = [id, declaration.name, Date.now(), rhoBuildId(), sourceHash, hashBundle(bundle)];
    this.#db.run("REPLACE INTO builds VALUES (?, ?, ?, ?, ?, ?, ?)", ...row, JSON.stringify(declaration));
    const parts = [
      JSON.stringify(sources),
      bundle.code,
      bundle.map,
      bundle.files ? JSON.stringify(bundle.files) : null,
    ];
    this.#db.run("REPLACE INTO build_files VALUES (?, ?, ?, ?, ?)", id, ...parts);
    for (const [hash, bytes] of chunks) {
      const sql =
        "INSERT INTO chunks VALUES (?, ?) ON CONFLICT DO UPDATE SET bytes = excluded.bytes WHERE bytes != excluded.bytes";
      this.#db.run(sql, hash, bytes);
      this.#db.run("REPLACE INTO build_chunks VALUES (?, ?)", id, hash);
    }
  }

  /** Records that this version of rho has tested the build. Call this inside a transaction. */
  markChecked(id: string): void {
    this.#db.run("UPDATE builds SET checked_with = ? WHERE id = ?", rhoBuildId(), id);
  }

  /** Whether another version of rho tested the build last. */
  needsCheck(id: string): boolean {
    return this.#db.get("SELECT 1 FROM builds WHERE id = ? AND checked_with != ?", id, rhoBuildId()) !== undefined;
  }

  /** The plugins that have a build which another version of rho tested last. */
  pluginsToCheck(): Set<string> {
    const sql = "SELECT DISTINCT plugin FROM builds WHERE checked_with != ?";
    return new Set(this.#db.all<{ plugin: string }>(sql, rhoBuildId()).map(({ plugin }) => plugin));
  }

  has(id: string): boolean {
    return this.#db.get("SELECT 1 FROM builds WHERE id = ?", id) !== undefined;
  }

  requireKept(plugin: string, build: BuildRef | undefined): void {
    if (!build || this.has(build.id)) return;
    throw new RhoError("pruned", {
      problem: `The build of ${plugin} ${build.version} has been pruned.`,
      remedy: "Name a later generation, or look in your repository's history.",
    });
  }

  /** Throws `corrupt` for a build that is damaged or gone. */
  get(id: string): StoredBuild {
    const build = this.find(id);
    if (!build) throw damaged(id);
    return build;
  }

  /** Like `get`, but returns `undefined` for a build that is damaged or gone. */
  find(id: string | undefined): StoredBuild | undefined {
    return id === undefined ? undefined : this.findAll([id]).get(id);
  }

  /** The newest build that was made from this source, if one is still kept. */
  findBySource(sourceHash: string): StoredBuild | undefined {
    const sql = "SELECT id FROM builds WHERE source_hash = ? ORDER BY time DESC";
    return this.find(this.#db.get<{ id: string }>(sql, sourceHash)?.id);
  }

  /** The names of the tools in any build of this plugin that is still kept. */
  listToolNames(plugin: string): string[] {
    const ids = this.#db.all<{ id: string }>("SELECT id FROM builds WHERE plugin = ?", plugin).map(({ id }) => id);
    return [...this.findAll(ids).values()].flatMap(({ declaration }) => declaration.tools.map(({ name }) => name));
  }

  /** Reads builds by id, leaving out damaged ones. One query for all is much quicker than one for each. */
  findAll(ids: string[]): Map<string, StoredBuild> {
    const sql =
      "SELECT id, source_hash, bundle_hash, declaration FROM builds WHERE id IN (SELECT value FROM json_each(?))";
    const found = new Map<string, StoredBuild>();
    for (const row of ids.length > 0 ? this.#db.all<Row>(sql, JSON.stringify(ids)) : [])
      if (buildId(row.source_hash, row.bundle_hash, row.declaration) === row.id) found.set(row.id, this.#open(row));
    return found;
  }

  #open({ id, source_hash: sourceHash, bundle_hash: bundleHash, declaration }: Row): StoredBuild {
    const sources = (): Sources => {
      const sql = "SELECT sources FROM build_files WHERE id = ? AND json_valid(sources)";
      const stored: Sources = JSON.parse(this.#db.get<{ sources: string }>(sql, id)?.sources ?? "{}") ?? {};
      if (hashSources(stored) !== sourceHash) throw damaged(id);
      return stored;
    };
    const bundle = (): Bundle => {
      sources(); // A build whose source can't be shown must not run.
      const sql = "SELECT code, map, files FROM build_files WHERE id = ?";
      const { code, map, files } = this.#db.get<Record<string, string | null>>(sql, id) ?? {};
      const stored = (files ? { code, map, files: tryParseJson(files) } : { code, map }) as Bundle;
      if (hashBundle(stored) !== bundleHash) throw damaged(id);
      return stored;
    };
    const readChunk = (hash: string): Uint8Array => {
      const sql = "SELECT bytes FROM build_chunks JOIN chunks USING (hash) WHERE id = ? AND hash = ?";
      const { bytes } = this.#db.get<{ bytes: Uint8Array }>(sql, id, hash) ?? {};
      if (!bytes && !this.has(id)) throw prunedMeanwhile();
      if (!bytes || hashChunk(bytes) !== hash) throw damaged(id);
      return bytes;
    };
    const stored: Declaration = JSON.parse(declaration);
    // A build that was stored before rho gained some permission has no entry for it, so the defaults fill it in.
    const permissions = { ...NO_PERMISSIONS, ...stored.permissions };
    return { id, sourceHash, declaration: { ...stored, permissions }, bundle, readChunk, sources };
  }

  /** Reads a complete build, or returns `undefined` if any part of it is damaged. */
  whole(id: string): Build | undefined {
    return unlessCorrupt(() => {
      const { sourceHash, declaration, sources, bundle, readChunk } = this.get(id);
      const build = { sourceHash, declaration, sources: sources(), bundle: bundle() };
      const chunks = new Map(build.bundle.files?.chunks.map((hash) => [hash, readChunk(hash) as Uint8Array]));
      // `#open` may have added default permissions, so the id is computed again, in case this build is stored.
      return { id: buildId(sourceHash, hashBundle(build.bundle), JSON.stringify(declaration)), ...build, chunks };
    });
  }

  isWhole(id: string): boolean {
    return this.whole(id) !== undefined;
  }
}

export const asStoredBuild = (build: Build): StoredBuild => ({
  ...build,
  bundle: () => build.bundle,
  readChunk: (hash) => build.chunks?.get(hash),
  sources: () => build.sources,
});

export const unlessCorrupt = <T>(read: () => T): T | undefined => orUndefined(read, "corrupt");
