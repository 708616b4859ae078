// One worker's database processes. A call borrows one for each folder that it uses, and a few are kept for the next.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { cancelled } from "../../../base/abort.ts";
import { formatBytes } from "../../../base/bytes.ts";
import { tooLarge } from "../../../base/errors.ts";
import { entryAt, tryListFolder } from "../../../base/files.ts";
import type { Companions, WorkerSite } from "../../pool/companions.ts";
import type { Usage } from "../../pool/meter.ts";
import type { End } from "../../protocol.ts";
import { SIDE_FILES } from "../../sqlite/commands.ts";
import { SQLITE_MAX } from "../../sqlite/limits.ts";
import type { Bounds } from "../files/rules.ts";
import { DatabaseProcess } from "./process.ts";
import { toViewKey, type View } from "./view.ts";

const KEPT = { processes: 2, grownMb: 64 } as const;
/** How long a process has to close its databases at the end of a call. */
const CLOSE_MS = 5000;
/** A longer gap between two polls means that the host was suspended. */
const POLL_GAP_MS = 50;
const POLLS_PER_DISK_CHECK = 5;

const measureGrowth = ({ meter, startMb }: DatabaseProcess): number =>
  Math.max(0, (meter?.residentMb() ?? 0) - startMb);

const measureDatabase = (path: string): number =>
  ["", ...SIDE_FILES].reduce((bytes, suffix) => bytes + (entryAt(path + suffix)?.size ?? 0), 0);

export class DatabaseProcesses implements Companions {
  readonly #site: WorkerSite;
  /** Each process, and the plugin and view that it is for. Least recently used first. */
  readonly #keys = new Map<DatabaseProcess, { plugin: string; view: string; isWritable?: boolean }>();
  /** Those that the running call uses. */
  readonly #borrowed = new Set<DatabaseProcess>();
  readonly #exits = new Set<Promise<unknown>>();
  readonly #cpuMs = new WeakMap<DatabaseProcess, number>();
  /** The project's databases that the call writes in place. */
  readonly #watched = new Set<string>();
  /** What the call's databases held to begin with, which doesn't count against its limit. */
  readonly #allowances = new Map<string, number>();
  #usedMs = 0;
  #polledAt = 0;
  #polls = 0;
  #givingBack: Promise<unknown> | undefined;
  #isKilled = false;

  private constructor(site: WorkerSite) {
    this.#site = site;
  }

  static of(site: WorkerSite): DatabaseProcesses {
    site.companions ??= new DatabaseProcesses(site);
    return site.companions as DatabaseProcesses;
  }

  /** With no `view`, any process that can't write to the project will do. A process never serves a second plugin. */
  async borrow(plugin: string, bounds: Bounds, view: View | undefined, ended: AbortSignal): Promise<DatabaseProcess> {
    await this.#givingBack;
    const key = toViewKey(view);
    const fitting = [...this.#keys].filter(
      ([, one]) => one.plugin === plugin && (view ? one.view === key : !one.isWritable),
    );
    let found = fitting.findLast(([process]) => process.isAlive)?.[0];
    if (!found && this.#borrowed.size >= SQLITE_MAX.folders) await this.#dropUnused();
    if (this.#isKilled || ended.aborted) throw cancelled();
    if (!found) {
      const started = new DatabaseProcess(this.#site, bounds, view);
      this.#keys.set(started, { plugin, view: key, isWritable: view?.isWritable });
      this.#exits.add(started.exited);
      void started.exited.then(() => [this.#keys.delete(started), this.#exits.delete(started.exited)]);
      await started.start(this.#site.bubblewrap !== undefined);
      ended.throwIfAborted();
      found = started;
    }
    this.#borrowed.add(found);
    return found;
  }

  /** Makes room, by ending a process that has no open connection and no private copy. */
  async #dropUnused(): Promise<void> {
    for (const process of this.#borrowed) {
      const open = await process.command({ do: "list" });
      if ((open as unknown[]).length > 0 || tryListFolder(process.scratch).length > 0) continue;
      this.#borrowed.delete(process);
      return process.kill();
    }
    const problem = `A call may use databases in ${SQLITE_MAX.folders} folders at once.`;
    throw tooLarge(problem, "Close each database when it is done, or do less in one call.");
  }

  /** Every process of the worker's holds the line, and one that another plugin had compromised could listen in. */
  async giveLine(process: DatabaseProcess): Promise<void> {
    const others = [...this.#keys].filter(([, { plugin }]) => plugin !== this.#keys.get(process)?.plugin);
    for (const [other] of others) other.kill();
    await Promise.all(others.map(([other]) => other.exited));
    await process.command({ do: "listenToWorker" });
    process.hasLine = true;
  }

  /** Call this before a database of the project's is copied or written. */
  allowFor(path: string, isInPlace: boolean, bytes: number = measureDatabase(path)): void {
    // Beside the database itself there may be its journal, and the copy that VACUUM or an export makes.
    if (!this.#allowances.has(path)) this.#allowances.set(path, 3 * bytes);
    if (isInPlace) this.#watched.add(path);
  }

  /** Ends the call's use of its processes. Resolves once none of them has a database open. */
  giveBack(isKept: (process: DatabaseProcess) => boolean): Promise<unknown> {
    const borrowed = [...this.#borrowed];
    this.#borrowed.clear();
    this.#watched.clear();
    this.#allowances.clear();
    for (const process of borrowed) {
      const key = this.#keys.get(process);
      if (key && this.#keys.delete(process)) this.#keys.set(process, key);
    }
    const kept = [...this.#keys.keys()].filter(isKept).slice(-KEPT.processes);
    const closing = [...this.#keys.keys()].map(async (process) => {
      const mustClose = borrowed.includes(process) && !process.isBusy && process.isAlive;
      if (mustClose) await this.#close(process);
      if (process.isBusy || !kept.includes(process) || measureGrowth(process) > KEPT.grownMb) process.kill();
      if (!process.isAlive) await process.exited;
    });
    this.#givingBack = Promise.all([this.#givingBack, ...closing]).then(() => undefined);
    return this.#givingBack;
  }

  async #close(process: DatabaseProcess): Promise<void> {
    const deadline = setTimeout(() => process.kill(), CLOSE_MS);
    try {
      await process.command({ do: "closeAll" });
      for (const { name } of tryListFolder(process.scratch)) await rm(join(process.scratch, name));
    } catch {
      process.kill();
    } finally {
      clearTimeout(deadline);
    }
  }

  get isBusy(): boolean {
    return this.#borrowed.values().some((process) => process.isBusy);
  }

  addUsage(worker: Usage): Usage {
    const [sinceMs, now] = [this.#polledAt, performance.now()];
    this.#polledAt = now;
    let { isAsleep } = worker;
    for (const process of this.#borrowed) {
      const usage = process.meter?.usage();
      if (!usage) continue;
      this.#usedMs += usage.cpuMs - (this.#cpuMs.get(process) ?? usage.cpuMs);
      this.#cpuMs.set(process, usage.cpuMs);
      isAsleep &&= usage.isAsleep;
    }
    // A statement that waits for a lock or for the disk uses no processor, so it is charged by real time.
    if (isAsleep && this.isBusy) this.#usedMs += Math.min(now - sinceMs, POLL_GAP_MS);
    return { cpuMs: worker.cpuMs + this.#usedMs, isAsleep };
  }

  grownMb(): number {
    return this.#borrowed.values().reduce((sum, process) => sum + measureGrowth(process), 0);
  }

  findFault(): End | undefined {
    const dead = this.#borrowed.values().find((process) => !process.isAlive);
    if (dead) {
      const code = /out of memory|heap/i.test(dead.stderr) ? "memory" : "crashed";
      return { status: "crash", code, message: "Its database's process died." };
    }
    if (++this.#polls % POLLS_PER_DISK_CHECK !== 0) return undefined;
    let bytes = 0;
    for (const path of this.#watched) bytes += measureDatabase(path);
    for (const process of this.#borrowed) bytes += process.measureScratch();
    for (const allowed of this.#allowances.values()) bytes -= allowed;
    if (bytes <= SQLITE_MAX.growthBytes) return undefined;
    const message = `The call's databases and their temporary files grew by more than ${formatBytes(SQLITE_MAX.growthBytes)}. Do less in one call.`;
    return { status: "crash", code: "too_large", message };
  }

  pauseWithHost(): void {
    for (const process of this.#borrowed) process.pauseWithHost();
  }

  kill(): Promise<unknown> {
    this.#isKilled = true;
    for (const process of this.#keys.keys()) process.kill();
    return Promise.all(this.#exits);
  }
}
