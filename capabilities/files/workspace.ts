import { readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { getSystemErrorMessage } from "node:util";
import { closest, distance } from "fastest-levenshtein";
import type {} from "../../agent/events.ts";
import { findCaller } from "../../agent/loop/callers.ts";
import { cancelled } from "../../base/abort.ts";
import { writeAtomically } from "../../base/atomic-write.ts";
import { formatBytes, MB } from "../../base/bytes.ts";
import { denied, errorCode, RhoError, tooLarge } from "../../base/errors.ts";
import { pinEntry } from "../../base/pinned.ts";
import type { Redact } from "../../base/secrets/json.ts";
import { requireNoPlaceholder } from "../../base/secrets/placeholders.ts";
import type { Checkpointer } from "../../generations/checkpointer.ts";
import { unifiedDiff } from "../../generations/review/diff.ts";
import type { TakeFileTurn } from "../../generations/run/file-turns.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import { DISK, makeFolders } from "../../sandbox/effects/files/disk.ts";
import type { Bounds } from "../../sandbox/effects/files/rules.ts";
import type { Lines } from "./lines.ts";
import { Notes } from "./notes.ts";
import type { Readers } from "./readers.ts";
import { Rules } from "./rules.ts";
import { Served } from "./served.ts";
import { View } from "./view.ts";

export const MAX_FILE_BYTES: number = 16 * MB;
const MAX_DIFF_CHARS = 100_000;

export interface FilesOptions {
  bounds: Bounds;
  pluginsFolder: string;
  /** The project's folder under RHO_HOME. */
  state: string;
  readers: Readers;
  takeTurn: TakeFileTurn;
  checkpoint: Checkpointer;
  redact: Redact;
}

export const refused = (problem: string, remedy?: string): RhoError => new RhoError("tool_error", { problem, remedy });

export function requireSize(bytes: number, path: string): void {
  if (bytes <= MAX_FILE_BYTES) return;
  throw tooLarge(
    `${path} is over the file tools' limit of ${formatBytes(MAX_FILE_BYTES)}.`,
    "Work on it with a shell command.",
  );
}

/** What the file tools share: the rules, the disk, and the record of what was shown. */
export class Workspace {
  readonly root: string;
  readonly rules: Rules;
  readonly redact: Redact;
  readonly readers: Readers;
  readonly #ctx: Context;
  readonly #takeTurn: TakeFileTurn;
  readonly #checkpoint: Checkpointer;
  readonly #notes: Notes;
  /** For each conversation, and under the workspace itself for all other callers. */
  readonly #served = new WeakMap<object, Served>();

  constructor(ctx: Context, { bounds, pluginsFolder, state, readers, takeTurn, checkpoint, redact }: FilesOptions) {
    this.root = bounds.root;
    this.rules = new Rules(bounds, pluginsFolder);
    this.redact = redact;
    this.#ctx = ctx;
    this.#takeTurn = takeTurn;
    this.#checkpoint = checkpoint;
    this.readers = readers;
    this.#notes = new Notes(join(state, "served"));
  }

  nameOf(real: string): string {
    return relative(this.root, real) || ".";
  }

  /** What a plugin or a sub-agent was shown vouches for none of the agent's anchors, nor the other way round. */
  view(real: string, lines: Lines, call: Call): View {
    const key = JSON.stringify([call.origin.kind === "plugin" ? call.origin.name : undefined, real]);
    const history = findCaller(call)?.history;
    const reader = history ?? this;
    const served = this.#served.get(reader) ?? new Served(this.#notes, history?.sessionId);
    this.#served.set(reader, served);
    return new View(lines, served.sight(key, lines), this.redact, () => served.save(key));
  }

  async bytes(real: string): Promise<Buffer> {
    const name = this.nameOf(real);
    requireSize(statSync(real).size, name);
    return DISK.read(real, name);
  }

  /** Runs `work` while no other call, in any rho of this project, changes the file. */
  async changing<T>(path: string, call: Call, work: (real: string) => Promise<T>): Promise<T> {
    if (/\/\.?$/.test(path)) throw refused(`${path} names a folder.`, "Give a file's path.");
    requireNoPlaceholder("The path", path, "Use a shell command, with a wildcard in its place.");
    return this.onDisk(path, call, async () => {
      const real = await this.rules.toWrite(path, call.origin.kind === "plugin" ? "plugin" : "agent");
      await using _turn = await this.#takeTurn(real, call);
      const stats = statSync(real, { throwIfNoEntry: false });
      if (stats?.isDirectory()) throw refused(`${path} is a folder.`, "Give a file's path.");
      if (stats && !stats.isFile()) throw denied(`${path} is not a regular file.`);
      return await work(real);
    });
  }

  /** What the file holds, if there is one. */
  async bytesIfAny(real: string): Promise<Buffer | undefined> {
    return statSync(real, { throwIfNoEntry: false }) && this.bytes(real);
  }

  /** Replaces `before`, which is what the file held when the call looked. */
  async save(real: string, before: Buffer | undefined, bytes: Buffer, call: Call): Promise<void> {
    requireSize(bytes.length, this.nameOf(real));
    await using _kept = await this.#checkpoint({ by: "a file tool", call, paths: [real] });
    // A checkpoint can take seconds, and a person's editor takes no turn.
    const now = await this.bytesIfAny(real);
    if (now && !before?.equals(now)) {
      throw new RhoError("stale", {
        problem: `${this.nameOf(real)} was saved by someone else during this call. Nothing was written.`,
        remedy: "Read it again.",
      });
    }
    if (real !== this.root && dirname(real) !== this.root) makeFolders(dirname(real));
    using entry = pinEntry(real);
    await writeAtomically(entry.path, bytes, { signal: call.signal });
  }

  tellDiff(tool: string, call: Call, real: string, before: string, after: string): void {
    const clean = (text: string): string => this.redact(text).replace(/\r\n?/g, "\n");
    const diff = unifiedDiff(clean(before), clean(after)).slice(0, MAX_DIFF_CHARS).toWellFormed();
    this.#ctx.emit("tool.details", { call: call.id, tool, details: { path: this.nameOf(real), diff } });
  }

  /** A failure of the disk is an answer, not a crash of the tool. */
  async onDisk<T>(path: string, call: Call, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (call.signal.aborted) throw cancelled();
      if (errorCode(error) === "ENOENT") throw refused(`There is no ${path}.`, this.#hint(path));
      const { errno } = error as NodeJS.ErrnoException;
      // Node's own message would name a descriptor or a temporary file.
      throw errno ? refused(`${path} can't be used: ${getSystemErrorMessage(errno)} (${errorCode(error)}).`) : error;
    }
  }

  #hint(path: string): string {
    try {
      const [name, folder] = [basename(path), this.rules.toRead(dirname(path))];
      const names = readdirSync(folder).filter((other) => !this.rules.isHidden(join(folder, other)));
      const near = closest(name, names);
      if (near && near !== name && distance(name, near) <= 2) return `Did you mean ${join(dirname(path), near)}?`;
    } catch {
      // Its folder is missing too.
    }
    return "Paths start at the project's root; find looks for a name.";
  }
}
