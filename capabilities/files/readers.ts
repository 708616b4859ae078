// Which version of each file a caller knows, so that it never replaces a change that it has not seen.
import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { findCaller } from "../../agent/loop/callers.ts";
import { RhoError } from "../../base/errors.ts";
import { isPluginOwner } from "../../generations/active/register.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import { FILES_KEPT, keepNewest, Notes } from "./notes.ts";

const VERSIONS_KEPT = 20_000;
const COMMANDS_KEPT = 1000;

/** The version of a file that isn't there. */
const ABSENT = "absent";

const versionOf = (content: Uint8Array | string): string => hash("sha1", content, "base64url");

interface Known {
  version?: string;
  /** A later version, of which the lines up to this one have been shown. */
  rereading?: { version: string; line: number };
}

/** The lines of a file that were shown, from `first` to `last` of `count`. */
export interface Part {
  first: number;
  last: number;
  count: number;
}

/** One conversation, client or plugin's call. Every path is a real one, and `content` is what the file holds now. */
export class Reader {
  readonly #files = new Map<string, Known>();
  readonly #listings = new Map<string, Set<string>>();
  /** When its own commands and plugins ran. */
  readonly #commands: { from: number; to: number }[] = [];
  readonly #kept: { notes: Notes; name: string } | undefined;
  /** When it began to look at the project. It may have seen a file in ways that rho doesn't follow, such as `cat`. */
  #since: number | undefined;

  constructor(kept?: { notes: Notes; name: string }, since?: number) {
    this.#kept = kept;
    this.#since = since;
  }

  /** It is searching for files, or was shown these names as all that a folder holds. */
  looks(listing?: { folder: string; names: string[] }): void {
    this.#since ??= Date.now();
    if (listing) keepNewest(this.#listings, listing.folder, new Set(listing.names), FILES_KEPT);
  }

  sawNone(path: string): void {
    this.#note(path, { version: ABSENT });
  }

  /** It was shown the whole file, or wrote it. */
  knows(path: string, content: Uint8Array | string): void {
    this.#note(path, { version: versionOf(content) });
  }

  /** Some lines don't show what has changed elsewhere, so a changed file has to be read from its start to its end. */
  sawPart(path: string, content: Uint8Array, part?: Part): void {
    const [known, version] = [this.#known(path), versionOf(content)];
    const line = known.rereading?.version === version ? known.rereading.line : 0;
    const goesOn = part !== undefined && part.first <= line + 1 && part.last >= line;
    if (!this.#findChange(path, version) || (goesOn && part.last >= part.count)) this.#note(path, { version });
    else if (goesOn) this.#note(path, { ...known, rereading: { version, line: part.last } });
  }

  isUpToDate(path: string, content: Uint8Array | string): boolean {
    return this.#findChange(path, versionOf(content)) === undefined;
  }

  /** Call it before an existing file is replaced whole. `shown` is its name for the caller. */
  requireUpToDate(path: string, content: Uint8Array | string, shown: string, readTool: string): void {
    const change = this.#findChange(path, versionOf(content));
    if (!change) return;
    throw new RhoError("stale", {
      problem: `${shown} ${change}, by a person, a command or another tool. Nothing was written.`,
      remedy: `Use ${readTool} to see all of it as it is now, and keep those changes in what you write.`,
    });
  }

  /** What has happened to the file that this reader doesn't know of. */
  #findChange(path: string, version: string): string | undefined {
    const known = this.#known(path).version;
    // A person can save while a command runs, so a change to what was read is never taken for the reader's own.
    if (known && known !== ABSENT) return known === version ? undefined : "was changed since you last saw it";
    const stats = statSync(path, { throwIfNoEntry: false });
    const time = Math.floor(Math.max(stats?.mtimeMs ?? 0, stats?.birthtimeMs ?? 0));
    if (this.#commands.some(({ from, to }) => from < time && time <= to)) return undefined;
    if (known === ABSENT || this.#listings.get(dirname(path))?.has(basename(path)) === false) {
      return "was made since you saw that there was none";
    }
    return time > (this.#since ?? time) ? "was made or changed while you worked" : undefined;
  }

  /** Runs one of its own commands. A file that it has not read, and that is written meanwhile, is taken for its own. */
  async during(run: () => unknown): Promise<unknown> {
    const command = { from: Date.now(), to: Number.POSITIVE_INFINITY };
    if (this.#commands.push(command) > COMMANDS_KEPT) this.#commands.shift();
    try {
      return await run();
    } finally {
      command.to = Date.now();
    }
  }

  #known(path: string): Known {
    const known = this.#files.get(path) ?? this.#kept?.notes.load(`${this.#kept.name}\n${path}`);
    return typeof known === "object" && known !== null ? known : {};
  }

  #note(path: string, known: Known): void {
    const before = this.#files.get(path);
    keepNewest(this.#files, path, known, VERSIONS_KEPT);
    if (before?.version === known.version && before?.rereading === known.rereading) return;
    this.#kept?.notes.save(`${this.#kept.name}\n${path}`, known);
  }
}

/** Tells one reader from another, for the file tools and the authoring tools alike. */
export class Readers {
  readonly #notes: Notes;
  /** By conversation, and by a plugin's call. */
  readonly #passing = new WeakMap<object, Reader>();
  /** By the name of any other caller, such as an MCP client or a program. */
  readonly #named = new Map<string, Reader>();

  /** `state` is the project's folder under RHO_HOME. */
  constructor(ctx: Context, state: string) {
    this.#notes = new Notes(join(state, "seen"));
    ctx.wrap((_action, call, run) => {
      const { owner, hints, parent, caller } = call;
      if (parent || !(hints.runsPrograms || isPluginOwner(owner))) return run();
      const reader = owner === "shell" || findCaller(call) ? this.of(call) : this.#named.get(caller);
      return reader ? reader.during(run) : run();
    });
  }

  of(call: Call): Reader {
    const history = findCaller(call)?.history;
    const owner = history ?? (call.origin.kind === "plugin" ? call.parent : undefined);
    if (owner) {
      const kept = history?.sessionId ? { notes: this.#notes, name: history.sessionId } : undefined;
      const reader = this.#passing.get(owner) ?? new Reader(kept, history?.awareAt);
      this.#passing.set(owner, reader);
      return reader;
    }
    const reader = this.#named.get(call.caller) ?? new Reader({ notes: this.#notes, name: call.caller });
    this.#named.set(call.caller, reader);
    return reader;
  }
}
