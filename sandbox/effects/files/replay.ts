// Replays a call's file effects. A request gets its recorded reply where that still holds. Any other, and every change,
// goes to an overlay above a `RecordedLayer`, where it works or fails as it would on the disk.
import { dirname, resolve } from "node:path";
import { errorCode } from "../../../base/errors.ts";
import { orUndefined } from "../../../base/fallback.ts";
import type { Json } from "../../../base/json.ts";
import { type EffectContext, type EffectReply, type Handler, SystemError } from "../handler.ts";
import { type Playback, PROJECT } from "../playback.ts";
import { pathFromRoot, type RecordedReply, toBytes } from "../recording.ts";
import { toFileError } from "./errors.ts";
import { type Changes, getChanges } from "./facts.ts";
import { compileGlob, globsAdded } from "./globs.ts";
import { FileOperations } from "./operations.ts";
import { type FileRequest, type RecordedPart, SHARED_TEMP_KEY, toKey, toPartKey, toTempChangeKey } from "./record.ts";
import { type Known, replayAhead } from "./replay-ahead.ts";
import {
  type FileEffect,
  type FileEffectOf,
  type FileEntry,
  type FileStat,
  followsLink,
  isChange,
  isContentRead,
  isReadAhead,
  listPaths,
  type ReadAheadEffect,
} from "./requests.ts";
import { createTempHandler, routeFiles } from "./route.ts";
import { type FilePermissions, FileRules } from "./rules.ts";

/** Matches a path that is its own key. It saves resolving each path of a scan. */
const PLAIN_PATH = /^(?!\.\.?(\/|$))[^/]+(\/(?!\.\.?(\/|$))[^/]+)*$/;

/** Returns the recorded bytes from `position` on, of the first part that has that position or ends the file before it. */
function findPart(parts: RecordedReply[], position: number): { bytes: Buffer; reachesEnd: boolean } | undefined {
  for (const { value, content = "" } of parts) {
    const { position: start, reachesEnd } = value as RecordedPart;
    if (start > position) continue;
    const bytes = toBytes(content).subarray(position - start);
    if (bytes.length > 0 || reachesEnd) return { bytes, reachesEnd };
  }
  return undefined;
}

/** Whether a change has an option that its key doesn't show, and that keeps it from failing with this code. */
const ignores = (effect: FileEffect, code: string): boolean =>
  effect.op === "fs.remove"
    ? code === "ENOENT" && effect.force === true
    : effect.op === "fs.write" && code === "EEXIST" && !effect.exclusive;

class FileReplay {
  readonly #playback: Playback<FilePermissions>;
  readonly #root: string;
  readonly #rules: FileRules;
  readonly #files: FileOperations;
  readonly #changes: Changes;
  /** The globs that the build has gained over the recorded one. */
  readonly #gained: FilePermissions;
  readonly #isNarrower: boolean;
  /** The folders in which the build has changed an entry. */
  readonly #touchedFolders = new Set<string>();
  /** The content that each file had when it was last read from its start, and its mode if that was asked for. */
  readonly #wholeFiles = new Map<string, { bytes: Buffer; value: Json }>();
  #changesMade = 0;
  /** Whether the build has so far made the same changes as the recorded call, in the same order. */
  #matchesSoFar = true;

  constructor(playback: Playback<FilePermissions>, rules: FileRules) {
    const [old, now] = [playback.record.globs, playback.plugin.permissions];
    this.#playback = playback;
    this.#root = rules.root;
    this.#rules = rules;
    this.#files = new FileOperations(rules, playback.files.overlay);
    this.#changes = getChanges(playback.record.answers, rules.root);
    this.#gained = { read: globsAdded(old.read, now.read), write: globsAdded(old.write, now.write) };
    this.#isNarrower = globsAdded(now.read, old.read).length + globsAdded(now.write, old.write).length > 0;
  }

  async perform(effect: FileEffect, { signal }: EffectContext): Promise<EffectReply> {
    const asked = toKey(effect, this.#root);
    try {
      if (isChange(effect)) return await this.#change(effect, asked);
      if (this.#mayBeOutput(effect.path)) {
        const key = `read ${pathFromRoot(this.#root, effect.path)}`;
        this.#playback.noteAction({ key, words: asked, summary: "read a file", changes: "nothing", target: PROJECT });
      }
      // A key doesn't show the slash of `file/`, which fails.
      const isOdd = isContentRead(effect) && effect.path.endsWith("/");
      const recorded = isOdd ? undefined : this.answer(effect, asked, (key) => this.#listValid(effect, key));
      return recorded ?? (await this.#files.perform(effect, signal));
    } catch (error) {
      throw toFileError(error, effect);
    }
  }

  /** Whether a program or a tool of the call may have written this path, so that it matters when it is read. */
  #mayBeOutput(path: string): boolean {
    return this.#changes.hasDelegated && this.#rules.may("write", resolve(this.#root, path));
  }

  #opens(globs: string[], effect: FileEffect): boolean {
    if (globs.length === 0) return false;
    const paths = listPaths(effect).map((path) => pathFromRoot(this.#root, path));
    return globs.some((glob) => paths.some((path) => path === "." || compileGlob(glob).match(path, true)));
  }

  /** Lists the recorded replies with this key, unless the build's new permissions would get it another. */
  #listRecorded(effect: FileEffect, key: string): RecordedReply[] {
    const replies = this.#playback.replies.get(key);
    if (!replies || this.#playback.usesOnlyToday("files")) return [];
    const { read, write } = this.#gained;
    const error = replies[0]?.error;
    if (error?.code === "denied" || error?.isRefusal) return this.#opens([...read, ...write], effect) ? [] : replies;
    if (effect.op === "fs.list" && this.#opens(read, effect)) return [];
    if (this.#isNarrower && !error) this.#files.admit(effect);
    return replies;
  }

  /** Lists the recorded replies that still hold after the changes that the build has made. */
  #listValid(effect: FileEffect, key: string): RecordedReply[] {
    const replies = this.#listRecorded(effect, key);
    const { overlay } = this.#playback.files;
    const { epochs, hasDelegated } = this.#changes;
    if (replies.length === 0 || (overlay.isEmpty && epochs.size === 0)) return replies;
    const real = this.#files.locate(effect.path, followsLink(effect));
    const isTouched = overlay.covers(real) || (effect.op === "fs.list" && this.#touchedFolders.has(real));
    if (!isTouched) return replies.filter((reply) => !epochs.has(reply));
    if (!this.#matchesSoFar) return [];
    const current = replies.filter((reply) => epochs.get(reply) === this.#changesMade);
    // The build reads back what it wrote itself, unless a program or a tool may have changed that.
    if (hasDelegated || !overlay.isOwn(real) || effect.op === "fs.list") return current;
    const size = orUndefined(() => overlay.get(real).stat.size);
    return isContentRead(effect) ? [] : current.filter(({ value }) => (value as FileStat | null)?.size === size);
  }

  #take(key: string, replies: RecordedReply[]): RecordedReply | undefined {
    const reply = this.#playback.next(key, replies, PROJECT);
    if (reply?.error) throw new SystemError(reply.error);
    return reply;
  }

  /** Returns `undefined` if none of the replies from `list` answers the request. */
  answer(effect: FileEffect, asked: string, list: (key: string) => RecordedReply[]): EffectReply | undefined {
    if (effect.op === "fs.readAt") return this.#readAt(effect, asked, list);
    const reply = this.#take(asked, list(asked));
    if (!reply) return undefined;
    const { value, content = "" } = reply;
    if (effect.op === "fs.read") return { payload: effect.text ? toBytes(content).toString() : toBytes(content) };
    if (effect.op !== "fs.list" || !this.#isNarrower) return { value: value as Json };
    return { value: (value as FileEntry[]).filter(this.#files.findListedIn(this.#files.locate(effect.path, true))) };
  }

  /** Takes the bytes from a recording of the whole file, or else from the recorded part that starts them. */
  #readAt(
    effect: FileEffectOf<"fs.readAt">,
    asked: string,
    list: (key: string) => RecordedReply[],
  ): EffectReply | undefined {
    const { position, length, withMode } = effect;
    const partKey = toPartKey(effect, this.#root);
    const [wholes, parts] = [list(asked), list(partKey)];
    const starting = parts.filter(({ value }) => (value as RecordedPart).position === position);
    if (wholes.length > 0 && starting.length === 0) {
      if (position === 0 || !this.#wholeFiles.has(asked)) {
        const { content = "", value } = this.#take(asked, wholes) ?? {};
        this.#wholeFiles.set(asked, { bytes: toBytes(content), value: value as Json });
      }
      const whole = this.#wholeFiles.get(asked);
      if (withMode && !whole?.value) return undefined;
      return { payload: whole?.bytes.subarray(position, position + length), value: whole?.value };
    }
    // Repeated reads of a growing file get their replies in order.
    const exact = this.#take(`${partKey} at ${position}`, starting);
    const part = findPart(exact ? [exact, ...parts] : parts, position);
    const { mode } = (exact?.value ?? {}) as Partial<RecordedPart>;
    if (!part || (withMode && mode === undefined)) return undefined;
    const value = { isCutShort: !part.reachesEnd, ...(mode !== undefined && { mode }) };
    return { payload: part.bytes.subarray(0, length), value };
  }

  /** Where the recorded call made a change, what today's disk holds is the result, and not the start. */
  #assumeStart(effect: FileEffect, isRecorded: boolean): void {
    const { layer } = this.#playback.files;
    const real = this.#files.locate(effect.path, followsLink(effect));
    const creates = effect.op === "fs.mkdir" || (effect.op === "fs.write" && effect.exclusive);
    if (creates && this.#changes.paths.has(real) && !layer.find(real)) layer.assume(real, null);
    if (!isRecorded) return;
    if (effect.op === "fs.write" && (effect.exclusive || !effect.append)) layer.assume(real, null);
    if (effect.op === "fs.remove" && effect.as === "rmdir") layer.assume(real, "directory");
    if (effect.op === "fs.rename") layer.assume(this.#files.locate(effect.to, false), null);
  }

  /** A key doesn't show `wx` or `force`. Notes when a change works only if the layer guessed right about its path. */
  #noteGuess(effect: FileEffect): void {
    const needsAbsent = effect.op === "fs.write" && effect.exclusive;
    if (!needsAbsent && (effect.op !== "fs.remove" || effect.force)) return;
    const { files, guesses } = this.#playback;
    const real = this.#files.locate(effect.path, false);
    if (!files.overlay.covers(real) && files.layer.isGuess(real))
      guesses.add(`${pathFromRoot(this.#root, real)} was ${needsAbsent ? "absent" : "there"}`);
  }

  async #change(effect: FileEffect, asked: string): Promise<EffectReply> {
    const playback = this.#playback;
    const { layer, overlay } = playback.files;
    layer.isQuiet = true;
    try {
      const recorded = playback.next(asked, this.#listRecorded(effect, asked));
      if (recorded?.error && this.#matchesSoFar && !ignores(effect, recorded.error.code))
        throw new SystemError(recorded.error);
      this.#assumeStart(effect, recorded !== undefined && !recorded.error);
      this.#noteGuess(effect);
      const isExpected = this.#matchesSoFar && recorded && this.#changes.keys[this.#changesMade] === asked;
      const reply = await this.#files.perform(effect).catch((error: unknown) => {
        if (!isExpected || !this.#changes.hasDelegated || errorCode(error) === "denied") throw error;
        return this.#force(effect, asked);
      });
      this.#matchesSoFar = isExpected === true;
      this.#changesMade++;
      for (const real of overlay.takeTouched()) this.#touchedFolders.add(dirname(real));
      if (!overlay.isEmpty) playback.noteFileChange(asked, effect.payload);
      return reply;
    } finally {
      layer.isQuiet = false;
    }
  }

  /** Makes a change that succeeded when it was recorded, because a program or a tool had made or removed files. */
  async #force(effect: FileEffect, asked: string): Promise<EffectReply> {
    try {
      this.#files.makeFolder(dirname(this.#files.locate(listPaths(effect).at(-1) ?? "", false)), true);
      return await this.#files.perform(effect);
    } catch {
      const conditions = { "the content": Buffer.from(effect.payload ?? "").toString() };
      const action = { key: asked, words: asked, summary: "change a file", target: PROJECT, conditions };
      this.#playback.noteAction({ ...action, changes: "surely" });
      return {};
    }
  }

  /** What may be read ahead: a path with one recorded reply, while neither the record nor the build has changed it. */
  get known(): Known {
    const { replies, taken, files } = this.#playback;
    const findOnly = (verb: string, given: string): RecordedReply | undefined => {
      const path = PLAIN_PATH.test(given) ? given : pathFromRoot(this.#root, given);
      const key = `${verb} ${path}`;
      const [reply, another] = replies.get(key) ?? [];
      if (!reply || another || reply.error || this.#changes.epochs.has(reply) || this.#mayBeOutput(path))
        return undefined;
      if (!files.overlay.isEmpty && files.overlay.covers(this.#files.locate(path, true))) return undefined;
      if (
        this.#isNarrower &&
        !orUndefined(() => this.#files.admit({ op: "fs.stat", path, follow: true } as FileEffect))
      )
        return undefined;
      taken.set(key, 1);
      return reply;
    };
    return {
      list: (path) => {
        if (this.#isNarrower || this.#gained.read.length > 0 || !files.overlay.isEmpty) return undefined;
        const entries = findOnly("list", path)?.value as FileEntry[] | undefined;
        return entries?.some(({ kind }) => kind === "symlink") ? undefined : entries;
      },
      stat: (path) => {
        const recorded = (findOnly("lstat", path) ?? findOnly("stat", path))?.value as FileStat | undefined;
        const content = recorded ? undefined : findOnly("read", path)?.content;
        const isImplied = content !== undefined || (!recorded && findOnly("list", path));
        const stat = isImplied
          ? (content !== undefined && files.layer.statUnchanged(resolve(this.#root, path), toBytes(content).length)) ||
            orUndefined(() => files.layer.stat(this.#files.locate(path, true)))
          : recorded;
        return stat?.kind === "file" || stat?.kind === "directory" ? stat : undefined;
      },
      read: (path) => {
        const content = findOnly("read", path)?.content;
        return content === undefined ? undefined : toBytes(content);
      },
    };
  }
}

/** `createRules` makes rules that keep a build within `reach`. */
export function replay(playback: Playback<FilePermissions>, createRules: () => FileRules): Handler<FileRequest> {
  const { plugin, bounds, replies } = playback;
  const rules = new FileRules(plugin, bounds);
  const files = new FileReplay(playback, rules);
  const performInTemp = createTempHandler(rules, bounds);

  /** If a recorded program could have written to the temporary folder, the recorded replies stand in for the folder. */
  async function inTemp(effect: FileEffect, context: EffectContext): Promise<EffectReply> {
    if (!replies.has(SHARED_TEMP_KEY) || playback.usesOnlyToday("programs")) return performInTemp(effect, context);
    const asked = toKey(effect, bounds.root);
    if (isChange(effect)) await performInTemp(effect, context).catch(() => undefined); // `node:sqlite` may open it.
    const isRecorded = !isChange(effect) || replies.has(toTempChangeKey(effect, bounds.root));
    const reply = isRecorded && files.answer(effect, asked, (key) => replies.get(key) ?? []);
    if (reply) return reply;
    playback.doubted.add("programs");
    throw playback.missing(`${asked}${isChange(effect) ? " in that way" : ""}`, "use of the temporary folder");
  }

  const routed = routeFiles(bounds.root, (effect, context) => files.perform(effect, context), inTemp);
  const fromRecord = replayAhead(files.known);
  let fromDisk: ((effect: ReadAheadEffect, ended: AbortSignal) => EffectReply) | undefined;
  return async (effect, context) => {
    if (!isReadAhead(effect)) return routed(effect, context);
    if (!playback.usesOnlyToday("files")) return fromRecord(effect);
    const { layer, overlay } = playback.files;
    fromDisk ??= (await import("./read-ahead.ts")).createReadAhead(createRules(), (real) =>
      overlay.covers(real) ? undefined : (isContent) => void (isContent && layer.readToday.add(real)),
    );
    return fromDisk(effect, context.signal);
  };
}
