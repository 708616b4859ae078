// Carries out the host's commands in a database process: opening the project's files, and keeping private copies.
import * as fs from "node:fs";
import { join } from "node:path";
import { backup, DatabaseSync } from "node:sqlite";
import { entryAt } from "../../base/files.ts";
import { type Access, type Command, type ProjectFile, SIDE_FILES } from "./commands.ts";
import { Connection, type Target } from "./connection.ts";
import type { Engine } from "./engine.ts";
import { findReadTarget, isInWalMode, LOCK_WAIT_MS, requireSafe } from "./targets.ts";

/** Copying every page in one step gives a consistent copy, even while another program writes. */
const IN_ONE_STEP = 2 ** 31 - 1;
const COPY_ATTEMPTS = 20;
/** Temporary files are on the disk only where the host can measure them. Elsewhere the memory limit bounds them. */
const TEMP_STORE = `pragma temp_store = ${process.platform === "linux" ? "default" : "memory"};`;

/** A private copy's time is set to zero whenever the host has its contents, so any other time means a change. */
const isChanged = (path: string): boolean => [path, `${path}-wal`].some((one) => (entryAt(one)?.mtimeMs ?? 0) !== 0);

function markUnchanged(path: string): void {
  for (const one of [path, `${path}-wal`]) if (entryAt(one)) fs.utimesSync(one, 0, 0);
}

export class DatabaseFiles {
  readonly #engine: Engine;
  readonly #scratch: string;
  /** For each connection to a file of the project's: its path, and whether it was in WAL mode. */
  readonly #opened = new Map<number, { path: string; isWal: boolean }>();

  constructor(engine: Engine, scratch: string) {
    this.#engine = engine;
    this.#scratch = scratch;
  }

  #isWal(path: string): boolean {
    for (const id of this.#opened.keys()) if (!this.#engine.connections.has(id)) this.#opened.delete(id);
    return this.#opened.values().find((one) => one.path === path)?.isWal ?? isInWalMode(path);
  }

  #findTarget(id: number, access: Access): Target {
    if (access.mode === "copy") {
      const { name, onWrite } = access;
      // The copy is thrown away after a crash, so it needn't wait for the disk.
      const setUp = `${TEMP_STORE} pragma synchronous = off`;
      return { location: join(this.#scratch, name), readOnly: onWrite !== undefined, onWrite, setUp };
    }
    const { path } = access.file;
    requireSafe(access.file);
    const isWal = this.#isWal(path);
    this.#opened.set(id, { path, isWal });
    if (access.mode === "inPlace") return { location: path, timeoutMs: LOCK_WAIT_MS, setUp: TEMP_STORE };
    const target = findReadTarget(path, isWal);
    return { ...target, onWrite: access.onWrite, setUp: TEMP_STORE + (target.setUp ?? "") };
  }

  open({ connection, access, options }: Extract<Command, { do: "open" }>): string {
    return this.#engine.open(connection, () => this.#findTarget(connection, access), options);
  }

  async copy(file: ProjectFile, name: string): Promise<void> {
    const to = join(this.#scratch, name);
    for (let attempt = 1; ; attempt++) {
      requireSafe(file);
      const isWal = this.#isWal(file.path);
      const target = findReadTarget(file.path, isWal);
      using source = new Connection(target).database;
      try {
        // An open read keeps writers out of a file that has no log, so its bytes can be copied as they are.
        source.exec("begin; select 1 from sqlite_schema limit 1");
        const isWhole = !entryAt(`${file.path}-wal`);
        if (isWhole) fs.copyFileSync(file.path, to, fs.constants.COPYFILE_FICLONE);
        else await backup(source, to, { rate: IN_ONE_STEP });
        if (target.findChange?.() === "written") throw new Error("database is locked: another program keeps writing.");
        fs.chmodSync(to, 0o600);
        return markUnchanged(to);
      } catch (error) {
        fs.rmSync(to, { force: true });
        if (attempt === COPY_ATTEMPTS || (error as { errcode?: number }).errcode === 5) throw error;
      }
    }
  }

  async export(name: string, to: string, isLast: boolean): Promise<boolean> {
    const [path, target] = [join(this.#scratch, name), join(this.#scratch, to)];
    if (!isChanged(path)) return false;
    if (SIDE_FILES.every((suffix) => !entryAt(path + suffix)) && (isLast || entryAt(path)?.size === 0)) {
      if (isLast) fs.renameSync(path, target);
      else fs.writeFileSync(target, "");
    } else {
      // A second connection sees only what has been committed.
      using source = new DatabaseSync(path);
      try {
        await backup(source, target, { rate: IN_ONE_STEP });
      } catch (error) {
        fs.rmSync(target, { force: true });
        if (isLast) throw error;
        return false; // The plugin holds an exclusive lock. The end of the call exports what it has committed.
      }
    }
    markUnchanged(path);
    return true;
  }

  backup(connection: number, source: string, to: string): Promise<number> {
    const database = this.#engine.connections.get(connection)?.database;
    if (!database) throw new Error("database is not open");
    return backup(database, join(this.#scratch, to), { source, rate: IN_ONE_STEP });
  }

  tidy(file: ProjectFile): void {
    requireSafe(file);
    using database = new DatabaseSync(file.path);
    try {
      database.exec("select 1 from sqlite_schema limit 1");
    } catch {
      // Another program holds a lock, so the side files are in use.
    }
  }
}
