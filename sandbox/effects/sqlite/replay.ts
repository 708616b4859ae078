// Records what a call's databases answered, and replays that against another build. No database is opened here,
// except one in `os.tmpdir()`, which the replayed call makes itself. A new request needs today's files.
import { resolve } from "node:path";
import type { Json } from "../../../base/json.ts";
import { isWithin } from "../../../base/paths.ts";
import { byteSize } from "../../frames.ts";
import { TEMP_ROOT } from "../../protocol.ts";
import { DISK } from "../files/disk.ts";
import { type FilePermissions, FileRules } from "../files/rules.ts";
import type { Handler } from "../handler.ts";
import { type Playback, PROJECT } from "../playback.ts";
import { pathFromRoot, type RecordedReply, type Recorder, type Recording } from "../recording.ts";
import type { SqliteEffect } from "./requests.ts";

const OPEN_KEY = /^open the database (.*) to (read|write)$/s;
const REQUEST_KEY = "ask the database ";
const RUNS_SQL = /^\[\d+,"(run|exec|applyChangeset|get|all|iterate|serialize)"/;
/** A query can write too, with RETURNING. In JSON, a word may follow an escape such as `\n`. */
const MAY_WRITE =
  /^\[\d+,"((run|exec|applyChangeset)"|(get|all|iterate)".*(\b|\\[nrt])(insert|update|delete|replace(?!\())\b)/i;

/** Lists the databases whose rows a recording holds, relative to the project's root. */
export const listDatabasesRead = ({ answers }: Recording): string[] =>
  answers.flatMap(({ asked }) => OPEN_KEY.exec(asked)?.[1] ?? []);

/** Names a call's requests by their databases' paths, since another build may number its connections differently. */
class Keys {
  readonly #root: string;
  /** A connection to a database in `os.tmpdir()` has no entry. */
  readonly #paths = new Map<number, string>();
  /** How many requests may have written to each path. A reply holds only after as many. */
  readonly #writes = new Map<string, number>();

  constructor(root: string) {
    this.#root = root;
  }

  isTemporary(path: string): boolean {
    return isWithin(TEMP_ROOT, resolve(this.#root, path));
  }

  /** Returns `undefined` for an effect that is not recorded. */
  toKey(effect: SqliteEffect): string | undefined {
    if (effect.op === "sqlite.publish") return undefined;
    if (effect.op === "sqlite.open") {
      if (this.isTemporary(effect.path)) return undefined;
      const path = pathFromRoot(this.#root, effect.path);
      this.#paths.set(effect.connection, path);
      return `open the database ${path} to ${effect.toWrite ? "write" : "read"}`;
    }
    const path = this.#paths.get(effect.connection);
    if (effect.op === "sqlite.backup") {
      if (!path && this.isTemporary(effect.path)) return undefined;
      return `back up ${path ?? "a database"} to ${pathFromRoot(this.#root, effect.path)}`;
    }
    if (!path) return undefined;
    if (effect.op === "sqlite.useLine") return `make this many requests of the database ${path}`;
    const [request, writes] = [String(effect.payload), this.#writes.get(path) ?? 0];
    if (MAY_WRITE.test(request)) this.#writes.set(path, writes + 1);
    const when = writes > 0 && RUNS_SQL.test(request) ? ` after write ${writes}` : "";
    return `${REQUEST_KEY}${path} for ${request.replace(/^\[\d+,/, "[")}${when}`;
  }
}

export function record(handler: Handler<SqliteEffect>, recorder: Recorder): Handler<SqliteEffect> {
  const keys = new Keys(recorder.root);
  let hasTakenLine = false;
  /** The host won't see the requests that follow. The earlier replies go too, or a replay would give them again. */
  function noteLine(): void {
    hasTakenLine = true;
    recorder.forget(({ asked }) => asked.startsWith(REQUEST_KEY));
  }
  return (effect, context) => {
    const work = handler(effect, context);
    if (hasTakenLine && effect.op === "sqlite.request") return work;
    if (!recorder.fits(effect.op === "sqlite.backup" ? 0 : byteSize(effect.payload))) return work;
    const asked = keys.toKey(effect);
    if (!asked) return work;
    if (effect.op === "sqlite.useLine")
      return recorder.noteReply(asked, work, ({ value }) => void (value && noteLine()));
    return recorder.noteReply(asked, work, ({ value, payload }) => ({
      value,
      content: payload === undefined ? undefined : recorder.toContent(payload),
    }));
  };
}

const ACCESSES = ["read", "write"] as const;

/** The host refuses with an error, and a database process in its reply. */
const isRefusal = (reply: RecordedReply | undefined): boolean =>
  reply?.error !== undefined || String(reply?.content).includes('"code":"denied"');

/** `real` performs the effects on databases in `os.tmpdir()`, and on today's if the record isn't used. */
export function replay(playback: Playback<FilePermissions>, real: Handler<SqliteEffect>): Handler<SqliteEffect> {
  const keys = new Keys(playback.bounds.root);
  const { plugin, bounds, record: recorded } = playback;
  const rules = new FileRules(plugin, bounds);
  const oldRules = new FileRules({ ...plugin, permissions: recorded.globs }, bounds);
  /** Whether the build may read or write a database that the recorded one couldn't. */
  let hasGained = false;
  return async (effect, context) => {
    const asked = keys.toKey(effect);
    if (!asked) return real(effect, context);
    if (RUNS_SQL.test(String(effect.payload)) && !MAY_WRITE.test(String(effect.payload))) playback.queries.push(asked);
    if (effect.op === "sqlite.backup" || MAY_WRITE.test(String(effect.payload))) {
      const key = asked.replace(/ after write \d+$/, "");
      const summary = "write to a database";
      playback.noteAction({ key, words: key, summary, changes: "maybe", target: PROJECT, source: "files" });
    }
    if (playback.usesOnlyToday("files")) return real(effect, context);
    if (effect.op === "sqlite.useLine") return { value: false };
    const needsToday = (): Error => {
      playback.doubted.add("files");
      return playback.missing(asked, "query");
    };
    if (effect.op === "sqlite.backup" && keys.isTemporary(effect.path)) throw needsToday();
    if ("path" in effect) {
      // The recorded reply passed the old build's permissions, which may have been wider.
      const file = DISK.locate(rules.resolve(effect.path), true);
      const writes = effect.op === "sqlite.backup" || effect.toWrite;
      if (writes || !rules.may("write", file)) rules.require(writes ? "write" : "read", file, effect.path);
      // Without `read`, a plugin opens only a new database, and a recording doesn't say whether this one was.
      if (effect.op === "sqlite.open" && oldRules.may("read", file) && !rules.may("read", file)) throw needsToday();
      hasGained ||= ACCESSES.some((access) => rules.may(access, file) && !oldRules.may(access, file));
    }
    const [first] = playback.replies.get(asked) ?? [];
    if (!first || (hasGained && isRefusal(first))) throw needsToday();
    const { value, content } = await playback.take(asked);
    return { value: value as Json, payload: content as string | undefined };
  };
}
