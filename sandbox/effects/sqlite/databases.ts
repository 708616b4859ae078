// One call's databases in files. This file checks each path, and decides how its database is reached:
//
// - Until a statement writes, the project's file is read where it is.
// - Writes go to a private copy (copies.ts), which is kept only if the call succeeds.
// - A live call writes in place instead if another program has the database open, or if it is too large to copy.
// - A database in `os.tmpdir()` is the call's own, and is always used in place.
import { randomUUID } from "node:crypto";
import { rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { denied } from "../../../base/errors.ts";
import { entryAt } from "../../../base/files.ts";
import { isWithin } from "../../../base/paths.ts";
import { pinEntry } from "../../../base/pinned.ts";
import type { WorkerSite } from "../../pool/companions.ts";
import { TEMP_ROOT } from "../../protocol.ts";
import { type Access, type ProjectFile, SIDE_FILES } from "../../sqlite/commands.ts";
import { SQLITE_MAX } from "../../sqlite/limits.ts";
import { FileRules } from "../files/rules.ts";
import { type EffectContext, type EffectReply, SystemError } from "../handler.ts";
import { Copies, type Copy } from "./copies.ts";
import { cannotOpen, findOnDisk, hasSideFiles, locate, locateTemporary } from "./locate.ts";
import { DatabaseProcess } from "./process.ts";
import { DatabaseProcesses } from "./processes.ts";
import type { Opened, SqliteEffect, SqliteEffectOf } from "./requests.ts";
import type { Setting } from "./setting.ts";
import type { View } from "./view.ts";

type Route = { process: DatabaseProcess; access: Access };
type Open = SqliteEffectOf<"sqlite.open">;

/** A call isn't charged for starting its first processes, as it isn't for starting its worker. */
const FREE_STARTS = 2;
const MAX_OPTIONS_CHARS = 10_000;

export class Databases {
  readonly #setting: Setting;
  /** The plugin's rules, for asking what it may do without counting that as a use. */
  readonly #granted: FileRules;
  readonly #processes: DatabaseProcesses;
  readonly #copies: Copies;
  readonly #routes = new Map<number, Route>();
  readonly #inPlace = new Set<string>();
  /** The call's processes, in the order of their numbers. */
  readonly #used: DatabaseProcess[] = [];
  /** Those whose view is of no use to a later call, or should not outlast this one. */
  readonly #disposable = new Set<DatabaseProcess>();
  readonly #closed = Promise.withResolvers<unknown>();

  constructor(setting: Setting, { worker, signal }: EffectContext) {
    this.#setting = setting;
    this.#granted = new FileRules(setting.plugin, setting.bounds);
    this.#processes = DatabaseProcesses.of(worker);
    this.#copies = new Copies(setting);
    const close = (): void => this.#closed.resolve(this.#close(worker));
    if (signal.aborted) this.#closed.resolve(undefined);
    else signal.addEventListener("abort", close);
    setting.live?.use({ [Symbol.asyncDispose]: async () => void (await this.#closed.promise) });
  }

  /** A process that was killed in a transaction leaves a journal, which keeps out every reader until it is rolled back. */
  async #close({ bubblewrap, region }: WorkerSite): Promise<void> {
    await this.#processes.giveBack((process) => !this.#disposable.has(process));
    if (this.#used.every((process) => process.isAlive)) return;
    for (const real of this.#inPlace.values().filter(hasSideFiles)) {
      try {
        const view = { folder: dirname(real), isWritable: true };
        await using process = new DatabaseProcess({ bubblewrap, region }, this.#setting.bounds, view);
        await process.start(bubblewrap !== undefined);
        process.keepHostAlive();
        await process.command({ do: "tidy", file: findOnDisk(real) });
      } catch {
        // The next program that opens the database to write will roll it back.
      }
    }
  }

  async perform(effect: SqliteEffect, context: EffectContext): Promise<EffectReply> {
    if (effect.op === "sqlite.open") return this.#open(effect, context);
    if (effect.op === "sqlite.publish") return this.#publish(effect.isLast, context);
    if (effect.op === "sqlite.backup") return this.#backUp(effect, context);
    const { process } = this.#getRoute(effect.connection);
    if (effect.op === "sqlite.request") return { payload: await process.request(String(effect.payload)) };
    await this.#processes.giveLine(process);
    return { value: true };
  }

  #getRoute(connection: number): Route {
    const route = this.#routes.get(connection);
    if (!route) throw new SystemError({ code: "ERR_INVALID_STATE", message: "database is not open" });
    return route;
  }

  async #borrow(view: View | undefined, { signal, offTheClock }: EffectContext): Promise<DatabaseProcess> {
    const { plugin, bounds } = this.#setting;
    const borrow = (): Promise<DatabaseProcess> => this.#processes.borrow(plugin.name, bounds, view, signal);
    const process = await (this.#used.length < FREE_STARTS ? offTheClock(borrow) : borrow());
    if (!this.#used.includes(process)) this.#used.push(process);
    return process;
  }

  async #open(effect: Open, context: EffectContext): Promise<EffectReply> {
    const { connection, payload: options = "{}" } = effect;
    if (typeof options !== "string" || options.length > MAX_OPTIONS_CHARS) throw new TypeError("Invalid options.");
    const file = locate(this.#setting, effect.path);
    const route = isWithin(TEMP_ROOT, file)
      ? await this.#routeToTemporary(file, effect, context)
      : await this.#route(file, effect, context);
    const { process, access } = route;
    const payload = await process.relay({ do: "open", connection, access, options });
    this.#routes.set(connection, route);
    const isCopy = access.mode === "copy" && !access.onWrite;
    return { value: { file, process: this.#used.indexOf(process), isCopy } satisfies Opened, payload };
  }

  async #routeToTemporary(path: string, { readOnly }: Open, context: EffectContext): Promise<Route> {
    const folder = context.temp.open(this.#setting.bounds);
    const real = locateTemporary(path, folder);
    if (!entryAt(real)) {
      if (readOnly) throw cannotOpen();
      using entry = pinEntry(real);
      await writeFile(entry.path, "", { flag: "wx" });
    }
    const process = await this.#borrow({ folder, isWritable: true }, context);
    this.#disposable.add(process);
    this.#processes.allowFor(real, true);
    return { process, access: { mode: "inPlace", file: findOnDisk(real) } };
  }

  // Boundary: plugin -> project's files. The checks are on the real path. They cover the database's side files too.
  async #route(real: string, effect: Open, context: EffectContext): Promise<Route> {
    const { rules, overlay, live } = this.#setting;
    const { path, readOnly } = effect;
    const mayWrite = this.#granted.may("write", real);
    let copy = await this.#copies.find(real, (one) => this.#isInUse(one), context);
    const kind = overlay.kindOf(real);
    const isNew = !kind && !copy;
    // A plugin may read back a database that it has only just created.
    if (!rules.may("read", real) && !(mayWrite && (isNew || copy?.isWritable))) throw rules.refusal("read", real, path);
    if (isNew ? readOnly || !mayWrite || overlay.kindOf(dirname(real)) !== "directory" : kind && kind !== "file")
      throw cannotOpen();
    const toWrite = !readOnly && (effect.toWrite || isNew);
    if (toWrite) rules.require("write", real, path);
    const refusal = (): { denied: string } => ({ denied: this.#granted.refusal("write", real, path).message });
    const onWrite = readOnly ? undefined : mayWrite ? "reopen" : refusal();
    if (mayWrite && !copy && !this.#inPlace.has(real)) await live?.beforeRead(real, context);

    const isAlone = toWrite && live ? await live.lock(real, context) : true;
    // Waiting for a lock gave another call the time to create the file.
    if (!copy && this.#copies.isOnDisk(real)) {
      rules.require("read", real, path);
      const file = findOnDisk(real);
      if (toWrite && live && !this.#inPlace.has(real) && !(isAlone && (await this.#canCopy(file, context)))) {
        await live.beforeWriteInPlace(real, this.#closed.promise, context);
        this.#processes.allowFor(real, true);
        this.#inPlace.add(real);
      }
      const isWritable = this.#inPlace.has(real);
      const process = await this.#borrow({ folder: dirname(real), isWritable }, context);
      if (isWritable) return { process, access: { mode: "inPlace", file } };
      if (!toWrite) return { process, access: { mode: "read", file, onWrite } };
      // From here on, another program's change to the file keeps the call from committing.
      const stat = { op: "fs.stat", path: real, follow: true } as const;
      await this.#setting.useFiles(async (perform) => void (await perform(stat)), context).catch(() => undefined);
      this.#processes.allowFor(real, false);
      copy = await this.#copies.copyFromDisk(file, process);
    } else if (!copy) {
      if (kind) this.#processes.allowFor(real, false, overlay.get(real).stat.size);
      copy = await this.#copies.copyFromOverlay(real, await this.#borrow(undefined, context), context);
    }
    copy.isWritable ||= toWrite;
    const access = { mode: "copy", name: copy.name, onWrite: copy.isWritable ? undefined : onWrite } as const;
    return { process: copy.process, access };
  }

  async #isInUse({ process, name }: Copy): Promise<boolean> {
    const open = (await process.command({ do: "list" })) as number[];
    const usesCopy = (access?: Access): boolean => access?.mode === "copy" && access.name === name;
    return open.some((connection) => usesCopy(this.#routes.get(connection)?.access));
  }

  /** Whether the database is small enough, and no other program has it open in WAL mode or is writing to it. */
  async #canCopy(file: ProjectFile, context: EffectContext): Promise<boolean> {
    if ((entryAt(file.path)?.size ?? 0) > SQLITE_MAX.copiedBytes) return false;
    if (!hasSideFiles(file.path)) return true;
    const process = await this.#borrow({ folder: dirname(file.path), isWritable: true }, context);
    await process.command({ do: "tidy", file });
    return !SIDE_FILES.some((suffix) => entryAt(file.path + suffix)?.size);
  }

  async #publish(isLast: boolean, context: EffectContext): Promise<EffectReply> {
    if (isLast) for (const process of this.#used) if (process.isAlive) await process.command({ do: "closeAll" });
    await this.#copies.publish(isLast, context);
    return {};
  }

  async #backUp(effect: SqliteEffectOf<"sqlite.backup">, context: EffectContext): Promise<EffectReply> {
    const { rules, overlay, live } = this.#setting;
    const { connection, source, path, payload } = effect;
    const real = locate(this.#setting, path);
    const temporary = isWithin(TEMP_ROOT, real) && locateTemporary(real, context.temp.open(this.#setting.bounds));
    if (!temporary) {
      rules.require("write", real, path);
      if (overlay.kindOf(dirname(real)) !== "directory") throw cannotOpen();
      const isAlone = !live || (await live.lock(real, context));
      const isOnDisk = live && this.#copies.isOnDisk(real) && hasSideFiles(real);
      if (!isAlone || (isOnDisk && !(await this.#canCopy(findOnDisk(real), context))))
        throw denied(`Another program has ${path} open, so a backup can't replace it.`, "Back up to a new file.");
    }
    const process = payload ? await this.#borrow(undefined, context) : this.#getRoute(connection).process;
    const to = randomUUID();
    const scratch = join(process.scratch, to);
    const { access } = this.#routes.get(connection) ?? {};
    if (access?.mode === "read") this.#processes.allowFor(access.file.path, false);
    if (payload) await writeFile(scratch, payload, { flag: "wx" });
    else await process.command({ do: "backup", connection, source, to });
    if (temporary) {
      using entry = pinEntry(temporary);
      for (const suffix of SIDE_FILES) await rm(entry.path + suffix, { force: true });
      await rename(scratch, entry.path);
    } else await this.#copies.put(real, scratch, context);
    return {};
  }
}
