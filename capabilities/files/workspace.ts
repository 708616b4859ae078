import { readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { getSystemErrorMessage } from "node:util";
import { closest, distance } from "fastest-levenshtein";
import type {} from "../../agent/events.ts";
import { findCaller } from "../../agent/loop/callers.ts";
import { cancelled } from "../../base/abort.ts";
import { writeAtomically } from "../../base/atomic-write.ts";
import { formatBytes, MB } from "../../base/bytes.ts";
import { denied, errorCode, RhoError, tooLarge, toolError } from "../../base/errors.ts";
import { pinEntry } from "../../base/pinned.ts";
import { keepNewest } from "../../base/recent.ts";
import { requireNoPlaceholder } from "../../base/secrets/placeholders.ts";
import type { Checkpointer } from "../../generations/checkpointer.ts";
import { unifiedDiff } from "../../generations/review/diff.ts";
import type { LockFileForCall } from "../../generations/run/file-locks.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import { DISK, makeFolders } from "../../sandbox/effects/files/disk.ts";
import type { Bounds } from "../../sandbox/effects/files/rules.ts";
import type { Lines } from "./lines.ts";
import { FILES_KEPT, Notes } from "./notes.ts";
import type { Readers } from "./readers.ts";
import { Rules } from "./rules.ts";
import { type Mark, View } from "./view.ts";

export const MAX_FILE_BYTES: number = 16 * MB;
const MAX_DIFF_CHARS = 100_000;

export interface FilesOptions {
  bounds: Bounds;
  pluginsFolder: string;
  /** The project's folder under RHO_HOME. */
  state: string;
  readers: Readers;
  lockFileForCall: LockFileForCall;
  checkpoint: Checkpointer;
}

export function requireSize(bytes: number, path: string): void {
  if (bytes <= MAX_FILE_BYTES) return;
  const problem = `${path} is over the file tools' limit of ${formatBytes(MAX_FILE_BYTES)}.`;
  throw tooLarge(problem, "Work on it with a shell command.");
}

/** What the file tools share: the rules, the disk, and the record of what was shown. */
export class Workspace {
  readonly root: string;
  readonly rules: Rules;
  readonly readers: Readers;
  readonly ctx: Context;
  readonly #options: FilesOptions;
  readonly #notes: Notes;
  /** The lines shown, by conversation, file and line number. Callers with no conversation use `this` as the key. */
  readonly #marks = new WeakMap<object, Map<string, Map<number, Mark>>>();

  constructor(ctx: Context, options: FilesOptions) {
    this.root = options.bounds.root;
    this.rules = new Rules(options.bounds, options.pluginsFolder);
    this.readers = options.readers;
    this.ctx = ctx;
    this.#options = options;
    this.#notes = new Notes(join(options.state, "served"));
  }

  displayPath(real: string): string {
    return relative(this.root, real) || ".";
  }

  /** Each conversation and each plugin has its own record, so lines shown to one don't validate another's anchors. */
  view(real: string, lines: Lines, call: Call): View {
    const key = JSON.stringify([call.origin.kind === "plugin" ? call.origin.name : undefined, real]);
    const history = findCaller(call)?.history;
    const files = this.#marks.get(history ?? this) ?? new Map<string, Map<number, Mark>>();
    this.#marks.set(history ?? this, files);
    // Loads the marks that this session saved, or else the latest caller's. With neither, every anchor is refused.
    const noteKeys = history?.sessionId ? [history.sessionId + key, key] : [key];
    const marks = files.get(key) ?? this.#loadMarks(noteKeys);
    keepNewest(files, key, marks, FILES_KEPT);
    return new View(lines, marks, this.ctx, () => {
      for (const noteKey of noteKeys) this.#notes.save(noteKey, [...marks]);
    });
  }

  #loadMarks(noteKeys: string[]): Map<number, Mark> {
    for (const key of noteKeys) {
      const marks = this.#notes.load(key);
      if (Array.isArray(marks) && marks.every(Array.isArray)) return new Map(marks as [number, Mark][]);
    }
    return new Map();
  }

  async readFile(real: string): Promise<Buffer> {
    const name = this.displayPath(real);
    requireSize(statSync(real).size, name);
    return DISK.read(real, name);
  }

  /** Runs `work` with the file locked against other calls, in every rho process of this project. */
  async withFileLocked<T>(path: string, call: Call, work: (real: string) => Promise<T>): Promise<T> {
    if (/\/\.?$/.test(path)) throw toolError(`${path} names a folder.`, "Give a file's path.");
    requireNoPlaceholder("The path", path, "Use a shell command, with a wildcard in its place.");
    return this.catchDiskErrors(path, call, async () => {
      const real = await this.rules.toWrite(path, call.origin.kind === "plugin" ? "plugin" : "agent");
      await using _lock = await this.#options.lockFileForCall(real, call);
      const stats = statSync(real, { throwIfNoEntry: false });
      if (stats?.isDirectory()) throw toolError(`${path} is a folder.`, "Give a file's path.");
      if (stats && !stats.isFile()) throw denied(`${path} is not a regular file.`);
      return await work(real);
    });
  }

  async readIfExists(real: string): Promise<Buffer | undefined> {
    return statSync(real, { throwIfNoEntry: false }) && this.readFile(real);
  }

  /** Writes `bytes`, unless the file has changed since the call read `before` from it. */
  async save(real: string, before: Buffer | undefined, bytes: Buffer, call: Call): Promise<void> {
    requireSize(bytes.length, this.displayPath(real));
    await using _checkpoint = await this.#options.checkpoint({ by: "a file tool", call, paths: [real] });
    // Checks again, because a checkpoint can take seconds, and the user's editor ignores rho's lock.
    const now = await this.readIfExists(real);
    if (now && !before?.equals(now)) {
      throw new RhoError("stale", {
        problem: `${this.displayPath(real)} was saved by someone else during this call. Nothing was written.`,
        remedy: "Read it again.",
      });
    }
    if (real !== this.root && dirname(real) !== this.root) makeFolders(dirname(real));
    using entry = pinEntry(real);
    await writeAtomically(entry.path, bytes, { signal: call.signal });
  }

  emitDiff(tool: string, call: Call, real: string, before: string, after: string): void {
    const clean = (text: string): string => this.ctx.redact(text).replace(/\r\n?/g, "\n");
    const diff = unifiedDiff(clean(before), clean(after)).slice(0, MAX_DIFF_CHARS).toWellFormed();
    this.ctx.emit("tool.details", { call: call.id, tool, details: { path: this.displayPath(real), diff } });
  }

  /** Runs `work`, and turns a file system error into a failed result, which would otherwise count as a crash. */
  async catchDiskErrors<T>(path: string, call: Call, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (call.signal.aborted) throw cancelled();
      if (errorCode(error) === "ENOENT") throw toolError(`There is no ${path}.`, this.#suggestPath(path));
      const { errno } = error as NodeJS.ErrnoException;
      // Node's own message would name a descriptor or a temporary file.
      throw errno ? toolError(`${path} can't be used: ${getSystemErrorMessage(errno)} (${errorCode(error)}).`) : error;
    }
  }

  #suggestPath(path: string): string {
    try {
      const [name, folder] = [basename(path), this.rules.toRead(dirname(path))];
      const names = readdirSync(folder).filter((other) => !this.rules.isHidden(join(folder, other)));
      const near = closest(name, names);
      if (near && near !== name && distance(name, near) <= 2) return `Did you mean ${join(dirname(path), near)}?`;
    } catch {
      // The folder is missing too, or may not be read.
    }
    return "Paths start at the project's root; find looks for a name.";
  }
}
