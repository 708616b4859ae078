// The layer under a replay's overlay: the files as the record shows them, and as they are today where it is silent.
import { lstatSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { errorCode } from "../../../base/errors.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { isWithin } from "../../../base/paths.ts";
import { DEFAULT_LIMITS } from "../../limits.ts";
import type { RecordedCall } from "../recording.ts";
import { DISK } from "./disk.ts";
import { errnoError } from "./errors.ts";
import { type Fact, findContent, getFacts } from "./facts.ts";
import { type FileLayer, type FileReader, newNode } from "./layer.ts";
import type { DiskStat, FileEntry, FileKind, FileStat } from "./requests.ts";
import { type Bounds, FileRules } from "./rules.ts";

interface Options {
  /** Without one, this is today's disk, within `reach`. */
  record: RecordedCall | undefined;
  bounds: Bounds;
  /** Without it, nothing is read from the disk, which then only says where a write would fail. */
  reach: ((path: string) => boolean) | undefined;
  onConsult(): void;
  /** Called when the build gets something of today's that has changed since the recorded call. */
  onDoubt(): void;
  missing(asked: string): Error;
  cannotReplay(action: string): Error;
}

const ABSENT: Fact = { kind: null };

export class RecordedLayer implements FileLayer {
  /** Set while a change is made. What that looks at on the disk doesn't reach the plugin. */
  isQuiet = false;
  /** The files that the build has read from today's disk. */
  readonly readToday = new Set<string>();
  /** The folders that the build has listed through this layer. */
  readonly listed = new Set<string>();
  /** How many requests the layer has answered. Each takes longer than a recorded reply does. */
  lookups = 0;
  readonly #options: Options;
  readonly #assumed = new Map<string, Fact>();
  #oldRules: FileRules | undefined;

  constructor(options: Options) {
    this.#options = options;
  }

  #couldSee(real: string, kind?: FileKind): boolean {
    const { record, bounds } = this.#options;
    if (!record) return false;
    this.#oldRules ??= new FileRules({ name: "", permissions: record.globs, limits: DEFAULT_LIMITS }, bounds);
    return kind === "directory" ? this.#oldRules.leadsTo("read", real) : this.#oldRules.may("read", real);
  }

  /** Returns what the record shows or implies. A name that a recorded listing lacks was absent, if it would have shown. */
  find(real: string): Fact | undefined {
    const { record, bounds } = this.#options;
    if (!record || !isWithin(bounds.root, real)) return undefined;
    const fact = this.#assumed.get(real) ?? getFacts(record.answers, bounds.root).get(real);
    if (fact || real === bounds.root) return fact;
    const parent = this.find(dirname(real));
    return parent && (parent.kind === null || (parent.entries && this.#couldSee(real))) ? ABSENT : undefined;
  }

  /** Settles what was at a path that the record leaves open. */
  assume(real: string, kind: FileKind | null): void {
    const fact = this.find(real);
    const isOpen = !fact || (fact.kind === "something" && (kind !== null || fact.mayBeAbsent));
    if (isOpen && !this.readToday.has(real)) this.#assumed.set(real, { kind });
  }

  /** Whether the record leaves open if anything was at this path, and the layer answers all the same. */
  isGuess(real: string): boolean {
    return this.#assumed.get(real)?.kind === null || this.find(real)?.mayBeAbsent === true;
  }

  /** Returns where the entry is today: what the recorded call moved is looked for at its new place. */
  #follow(real: string): string {
    const { record, bounds } = this.#options;
    const facts = record && getFacts(record.answers, bounds.root);
    for (let above = real; facts && above.length > bounds.root.length; above = dirname(above)) {
      const movedTo = facts.get(above)?.movedTo;
      // A link that leads elsewhere today must not give the build a file that its permissions don't cover.
      if (movedTo && orUndefined(() => DISK.locate(movedTo, true)) === movedTo)
        return movedTo + real.slice(above.length);
    }
    return real;
  }

  #hasChanged({ ctimeMs, mtimeMs }: Pick<FileStat, "ctimeMs" | "mtimeMs">): boolean {
    const { record } = this.#options;
    return record !== undefined && Math.max(ctimeMs, mtimeMs) > record.time + 1;
  }

  #show(real: string): string {
    return relative(this.#options.bounds.root, real) || ".";
  }

  // Boundary: today's files -> unapproved code. It gets only what its trial would.
  /** Call this before the build learns anything of what is at a path today. */
  #admit(verb: string, real: string, today: FileStat | undefined): void {
    const { reach, onConsult, onDoubt, missing, cannotReplay } = this.#options;
    if (this.isQuiet && verb === "stat") return;
    const path = this.#show(real);
    if (!reach) throw missing(`${verb} ${path}`);
    onConsult();
    if (today && !(reach(path) && reach(this.#show(this.#follow(real)))))
      throw cannotReplay(`give ${path}, a file of keys, to unapproved code`);
    if (today && this.#hasChanged(today) && (verb !== "stat" || today.kind !== "directory")) onDoubt();
  }

  /** A quicker `stat`, for a scan. It answers only for a file that the record has, and that hasn't changed since. */
  statUnchanged(real: string, size: number): FileStat | undefined {
    const today = orUndefined(() => lstatSync(real));
    this.lookups++;
    if (!today?.isFile() || today.size !== size || this.#hasChanged(today)) return undefined;
    const { dev, ino, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs } = today;
    return { kind: "file", dev, ino, size, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs };
  }

  stat(real: string): FileStat {
    if (!this.isQuiet) this.lookups++;
    const fact = this.find(real);
    if (fact?.kind === null) throw errnoError("ENOENT");
    const today = orUndefined(() => DISK.stat(this.#follow(real)));
    if (!fact || (today?.kind === "symlink" && fact.stat?.kind !== "symlink")) {
      this.#admit("stat", real, today);
      return today ?? DISK.stat(this.#follow(real));
    }
    if (fact.stat) return fact.stat;
    const kind = fact.kind === "something" ? (today?.kind ?? "file") : fact.kind;
    const size = findContent(fact)?.length;
    const like = today?.kind === kind ? today : undefined;
    if (like && !this.#hasChanged(like) && (size ?? like.size) === like.size) return like;
    if (size === undefined && kind === "file" && !this.isQuiet) this.#options.onDoubt();
    // Each call gets times of its own, so that a cache which checks them sees that the file has changed.
    const time = (this.#options.record?.time ?? 0) - 1;
    const { stat } = newNode(kind === "other" ? "file" : kind);
    const times = {
      atimeMs: time,
      mtimeMs: time,
      ctimeMs: time,
      birthtimeMs: Math.min(time, like?.birthtimeMs ?? time),
    };
    return { ...stat, ...like, ...times, size: size ?? like?.size ?? 0, mode: fact.mode ?? (like ?? stat).mode };
  }

  /** Returns the recorded content, or `undefined` if today's file must be read. */
  #prepareRead(real: string): Buffer | undefined {
    this.lookups++;
    const fact = this.find(real);
    if (fact?.kind === null) throw errnoError("ENOENT");
    if (fact?.kind === "directory") throw errnoError("EISDIR");
    const content = fact && findContent(fact);
    if (content) return content;
    this.#admitFromDisk("read", real, fact);
    this.readToday.add(real);
    return undefined;
  }

  #admitFromDisk(verb: string, real: string, fact: Fact | undefined): void {
    const today = orUndefined(() => DISK.stat(this.#follow(real)));
    this.#admit(verb, real, today);
    if (today || !fact) return;
    this.#options.onDoubt();
    throw this.#options.missing(`${verb} ${this.#show(real)}`);
  }

  async read(real: string, given: string): Promise<Buffer> {
    return this.#prepareRead(real) ?? DISK.read(this.#follow(real), given);
  }

  open(real: string, given: string): FileReader {
    const content = this.#prepareRead(real);
    if (!content) return DISK.open(this.#follow(real), given);
    return { read: async (position, length) => content.subarray(position, position + length), [Symbol.dispose]() {} };
  }

  entries(real: string): FileEntry[] {
    this.requireFolder(real);
    const { reach, onDoubt } = this.#options;
    const fact = this.find(real);
    const recorded = fact?.entries;
    const place = this.#follow(real);
    if (!this.isQuiet) this.listed.add(real);
    if (this.isQuiet && !recorded && !DISK.isFolder(place)) return [];
    if (!recorded && !this.isQuiet) this.#admitFromDisk("list", real, fact);
    // A recorded listing lacks what the recorded build had no permission for.
    const today = [...(DISK.isFolder(place) ? DISK.entries(place) : [])].filter(({ name, kind }) => {
      const path = join(real, name);
      return recorded ? !this.#couldSee(path, kind) && !this.find(path) : this.find(path)?.kind !== null;
    });
    const shown = this.isQuiet ? today : today.filter(({ name }) => reach?.(this.#show(join(real, name))));
    if (!recorded && shown.length < today.length) onDoubt();
    return [...(recorded ?? []), ...shown];
  }

  requireFolder(real: string): void {
    const kind = this.find(real)?.kind;
    const stat = kind === "directory" ? undefined : this.stat(real);
    if (!stat || stat.kind === "directory") return;
    throw errnoError(kind === undefined && this.#hasChanged(stat) ? "ENOENT" : "ENOTDIR");
  }

  isFolder(real: string): boolean {
    const kind = this.find(real)?.kind;
    return kind === undefined || kind === "something" ? DISK.isFolder(this.#follow(real)) : kind === "directory";
  }

  requireWritable(real: string): void {
    try {
      DISK.requireWritable(real);
    } catch (error) {
      if (errorCode(error) !== "ENOENT" && errorCode(error) !== "ENOTDIR") throw error;
    }
  }

  locate(path: string, follow: boolean): string {
    return DISK.locate(path, follow);
  }

  readLink(real: string): string | undefined {
    return this.find(real)?.kind === null ? undefined : DISK.readLink(real);
  }

  statDisk(folder: string): DiskStat {
    return DISK.statDisk(folder);
  }
}
