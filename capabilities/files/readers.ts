// Tracks which version of each file a caller has seen, so that it never overwrites a change that it has not seen.

import { hash } from "node:crypto";
import { type Dirent, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { findCaller } from "../../agent/loop/callers.ts";
import { RhoError } from "../../base/errors.ts";
import { keepNewest } from "../../base/recent.ts";
import { isPluginOwner } from "../../generations/active/register.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import { FILES_KEPT, Notes } from "./notes.ts";

const VERSIONS_KEPT = 20_000;
const COMMANDS_KEPT = 1000;

const ABSENT = "absent";

const hashContent = (content: Uint8Array | string): string => hash("sha1", content, "base64url");

interface Seen {
  version?: string;
  /** Progress through a changed file that is being read in pages: its version, and the last line shown. */
  rereading?: { version: string; line: number };
}

/** The lines of a file that were shown, from `first` to `last` of `count`. */
interface ShownRange {
  first: number;
  last: number;
  count: number;
}

/** What one conversation, client or plugin call has seen. Paths are real, and `content` is a file's current bytes. */
export class Reader {
  readonly #files = new Map<string, Seen>();
  readonly #listings = new Map<string, Set<string>>();
  /** The periods in which this reader's own commands and plugin calls ran. */
  readonly #commands: { from: number; to: number }[] = [];
  readonly #storage: { notes: Notes; name: string } | undefined;
  /** When the reader first looked at the project. An unread file that changed later can't be overwritten. */
  #since: number | undefined;

  constructor(storage?: { notes: Notes; name: string }, since?: number) {
    this.#storage = storage;
    this.#since = since;
  }

  startsLooking(): void {
    this.#since ??= Date.now();
  }

  sawFolder(folder: string, entries: Dirent[]): void {
    this.startsLooking();
    keepNewest(this.#listings, folder, new Set(entries.map(({ name }) => name)), FILES_KEPT);
  }

  sawMissing(path: string): void {
    this.#record(path, { version: ABSENT });
  }

  /** Records that the reader was shown the whole file, or wrote it. */
  sawWhole(path: string, content: Uint8Array | string): void {
    this.#record(path, { version: hashContent(content) });
  }

  /** Records that some lines were shown. A changed file counts as seen only once it is read from start to end. */
  sawPart(path: string, content: Uint8Array, part?: ShownRange): void {
    const [known, version] = [this.#lookUp(path), hashContent(content)];
    const line = known.rereading?.version === version ? known.rereading.line : 0;
    const continues = part !== undefined && part.first <= line + 1 && part.last >= line;
    if (!this.#findChange(path, version) || (continues && part.last >= part.count)) this.#record(path, { version });
    else if (continues) this.#record(path, { ...known, rereading: { version, line: part.last } });
  }

  isUpToDate(path: string, content: Uint8Array | string): boolean {
    return this.#findChange(path, hashContent(content)) === undefined;
  }

  /** Throws `stale` if the file has a change that the reader hasn't seen. `shown` is the file's name in the error. */
  requireUpToDate(path: string, content: Uint8Array | string, shown: string, readTool: string): void {
    const change = this.#findChange(path, hashContent(content));
    if (!change) return;
    throw new RhoError("stale", {
      problem: `${shown} ${change}, by a person, a command or another tool. Nothing was written.`,
      remedy: `Use ${readTool} to see all of it as it is now, and keep those changes in what you write.`,
    });
  }

  /** Describes a change to the file that this reader has not seen, if there is one. */
  #findChange(path: string, version: string): string | undefined {
    const known = this.#lookUp(path).version;
    // Even a change during the reader's own command counts here, because the user may have saved the file then.
    if (known && known !== ABSENT) return known === version ? undefined : "was changed since you last saw it";
    const stats = statSync(path, { throwIfNoEntry: false });
    const time = Math.floor(Math.max(stats?.mtimeMs ?? 0, stats?.birthtimeMs ?? 0));
    if (this.#commands.some(({ from, to }) => from < time && time <= to)) return undefined;
    if (known === ABSENT || this.#listings.get(dirname(path))?.has(basename(path)) === false) {
      return "was made since you saw that there was none";
    }
    return time > (this.#since ?? time) ? "was made or changed while you worked" : undefined;
  }

  /** Runs one of the reader's commands. The reader may later overwrite unread files that change meanwhile. */
  async runOwnCommand(run: () => unknown): Promise<unknown> {
    const command = { from: Date.now(), to: Number.POSITIVE_INFINITY };
    if (this.#commands.push(command) > COMMANDS_KEPT) this.#commands.shift();
    try {
      return await run();
    } finally {
      command.to = Date.now();
    }
  }

  #lookUp(path: string): Seen {
    const known = this.#files.get(path) ?? this.#storage?.notes.load(`${this.#storage.name}\n${path}`);
    return typeof known === "object" && known !== null ? known : {};
  }

  #record(path: string, known: Seen): void {
    const before = this.#files.get(path);
    keepNewest(this.#files, path, known, VERSIONS_KEPT);
    if (before?.version === known.version && before?.rereading === known.rereading) return;
    this.#storage?.notes.save(`${this.#storage.name}\n${path}`, known);
  }
}

/** Finds the `Reader` of a call. The file tools and the authoring tools share one instance. */
export class Readers {
  readonly #notes: Notes;
  /** Keyed by a conversation's history, or by the call of a plugin's tool. */
  readonly #temporary = new WeakMap<object, Reader>();
  /** Keyed by the name of any other caller, such as an MCP client or a program. */
  readonly #named = new Map<string, Reader>();

  /** `state` is the project's folder under RHO_HOME. */
  constructor(ctx: Context, state: string) {
    this.#notes = new Notes(join(state, "seen"));
    ctx.wrap((_action, call, run) => {
      const { owner, hints, parent, caller } = call;
      if (parent || !(hints.runsPrograms || isPluginOwner(owner))) return run();
      const reader = owner === "shell" || findCaller(call) ? this.get(call) : this.#named.get(caller);
      return reader ? reader.runOwnCommand(run) : run();
    });
  }

  get(call: Call): Reader {
    const history = findCaller(call)?.history;
    const owner = history ?? (call.origin.kind === "plugin" ? call.parent : undefined);
    if (!owner) {
      const reader = this.#named.get(call.caller) ?? new Reader({ notes: this.#notes, name: call.caller });
      this.#named.set(call.caller, reader);
      return reader;
    }
    const storage = history?.sessionId ? { notes: this.#notes, name: history.sessionId } : undefined;
    const reader = this.#temporary.get(owner) ?? new Reader(storage, history?.lastActiveAt);
    this.#temporary.set(owner, reader);
    return reader;
  }
}
