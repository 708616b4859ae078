// Replays a call's recorded file effects against another build.
import { dirname, resolve } from "node:path";
import { errorCode } from "../../../base/errors.ts";
import type { Json } from "../../../base/json.ts";
import { isWithin } from "../../../base/paths.ts";
import type { EffectContext, EffectReply, Handler } from "../handler.ts";
import { type Playback, pathFromRoot, type RecordedReply, toBytes } from "../recording.ts";
import { DISK } from "./disk.ts";
import { toFileError } from "./errors.ts";
import { compileGlob, globsAdded } from "./globs.ts";
import { createStubLayer, type FileLayer } from "./layer.ts";
import { FileOperations } from "./operations.ts";
import { Overlay } from "./overlay.ts";
import {
  CHANGE_KEY,
  type FileRequest,
  KEY,
  type RecordedPart,
  SHARED_TEMP_KEY,
  toKey,
  toKeyPath,
  toPartKey,
  toTempChangeKey,
} from "./record.ts";
import {
  type FileEffect,
  type FileEffectOf,
  type FileEntry,
  followsLink,
  isChange,
  isContentRead,
  listPaths,
} from "./requests.ts";
import { createTempHandler, routeFiles } from "./route.ts";
import { type FilePermissions, FileRules } from "./rules.ts";

type Kind = "file" | "directory";
/** What was at each real path before the call. Null means that nothing was. */
type Known = Map<string, Kind | null>;

/**
 * Infers from a call's replies which folders existed before it. The earliest reply about a folder decides, so one that
 * the call created counts as missing.
 */
function findFolders(replies: RecordedReply[], root: string): Known {
  const folders: Known = new Map();
  for (const { asked, value, error } of replies) {
    const [, verb, path, recursive] = KEY.exec(asked) ?? [];
    // A removal proves nothing, because with `force` it also succeeds on a missing path.
    if (path === undefined || error || verb === "remove") continue;
    const real = DISK.locate(resolve(root, path), true);
    const firstMade = verb === "mkdir" && (recursive ? (value as string | null) : real);
    const start = verb === "mkdir" || verb === "list" ? real : dirname(real);
    for (let folder = start; isWithin(root, folder) && !folders.has(folder); folder = dirname(folder)) {
      folders.set(folder, firstMade && isWithin(firstMade, folder) ? null : "directory");
    }
  }
  return folders;
}

/**
 * Makes the layer under a replay's overlay. It has the folders that the recording shows and, for other paths, those
 * that the project has today. File contents never come from the disk. `assume` adds an entry at an unknown path.
 */
function createRecordedLayer(
  replies: RecordedReply[],
  root: string,
): FileLayer & { assume(real: string, kind: Kind): void } {
  let found: Known | undefined; // Computed lazily, because most replays only read files.
  const known = (): Known => (found ??= findFolders(replies, root));
  const isMissing = (real: string): boolean =>
    known().get(real) === null || (dirname(real) !== real && isMissing(dirname(real)));
  const kindOf = (real: string): Kind | undefined =>
    isMissing(real) ? undefined : (known().get(real) ?? (DISK.isFolder(real) ? "directory" : undefined));
  return {
    ...createStubLayer(kindOf),
    locate: DISK.locate,
    assume(real, kind) {
      if (!isMissing(real) && !kindOf(real)) known().set(real, kind);
    },
  };
}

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

/** Changes go to an overlay, where they fail as they would on disk. Reads and listings get their recorded replies. */
export function replay(playback: Playback<FilePermissions>): Handler<FileRequest> {
  const { plugin, bounds, record, replies } = playback;
  const [{ root }, old, now] = [bounds, record.globs, plugin.permissions];
  const [gainedRead, gainedWrite] = [globsAdded(old.read, now.read), globsAdded(old.write, now.write)];
  const isNarrower = globsAdded(now.read, old.read).length + globsAdded(now.write, old.write).length > 0;

  const layer = createRecordedLayer(record.answers, root);
  const rules = new FileRules(plugin, bounds);
  const overlay = new Overlay(layer, bounds.hidden[0]);
  const files = new FileOperations(rules, overlay);

  /** Recordings don't list existing files, so a file that is appended to, moved or removed is assumed to exist. */
  function assumeExists(effect: FileEffect): void {
    if (effect.op === "fs.mkdir" || "target" in effect) return;
    if (effect.op === "fs.write" && (!effect.append || effect.exclusive)) return;
    const real = files.locate(effect.path, followsLink(effect));
    const isFolder =
      effect.op === "fs.rename"
        ? layer.isFolder(files.locate(effect.to, false))
        : "as" in effect && effect.as === "rmdir";
    layer.assume(real, isFolder || !rules.may("write", real) ? "directory" : "file");
  }

  const recordedChanges = record.answers.filter(({ asked, error }) => !error && CHANGE_KEY.test(asked)).values();
  /** Whether the build has so far made the same changes as the recorded call, in the same order. */
  let matchesSoFar = true;

  async function change(effect: FileEffect, asked: string): Promise<EffectReply> {
    const recorded = replies.has(asked) ? { value: playback.take(asked).value as Json } : undefined;
    matchesSoFar &&= recordedChanges.next().value?.asked === asked;
    try {
      assumeExists(effect);
      const reply = await files.perform(effect);
      return recorded ?? reply;
    } catch (error) {
      if (!recorded || !matchesSoFar || (isNarrower && errorCode(error) === "denied")) throw error;
      // The same changes succeeded when recorded, so a program or tool must have changed files that the overlay missed.
      overlay.clear();
      return recorded;
    }
  }

  /** The content that each file had when it was last read from its start, and its mode if that was asked for. */
  const wholeFiles = new Map<string, { bytes: Buffer; value: Json }>();

  /** Takes the bytes from a recording of the whole file, or else from the recorded part that starts them. */
  function readAt(effect: FileEffectOf<"fs.readAt">, asked: string): EffectReply {
    const { position, length } = effect;
    const parts = replies.get(toPartKey(effect, root)) ?? [];
    const exact = parts.find(({ value }) => (value as RecordedPart).position === position);
    if (replies.has(asked) && !exact) {
      if (position === 0 || !wholeFiles.has(asked)) {
        const { content = "", value } = playback.take(asked);
        wholeFiles.set(asked, { bytes: toBytes(content), value: value as Json });
      }
      const whole = wholeFiles.get(asked);
      return { payload: whole?.bytes.subarray(position, position + length), value: whole?.value };
    }
    const part = findPart(exact ? [exact, ...parts] : parts, position);
    if (!part && length > 0) throw playback.missing(`read byte ${position} of ${toKeyPath(root, effect.path)}`);
    // A part moves to the back once it is used, so that repeated reads of a growing file get their replies in order.
    if (exact) parts.push(...parts.splice(parts.indexOf(exact), 1));
    const { mode } = (exact?.value ?? {}) as Partial<RecordedPart>;
    const value = { isCutShort: !part?.reachesEnd, ...(mode !== undefined && { mode }) };
    return { payload: part?.bytes.subarray(0, length) ?? Buffer.alloc(0), value };
  }

  async function query(effect: FileEffect, asked: string): Promise<EffectReply> {
    if (isContentRead(effect) && !overlay.isEmpty && overlay.isOwn(files.locate(effect.path, true))) {
      // Skips the recorded reply: the build reads back what it wrote itself.
      if (effect.op !== "fs.readAt" || effect.position === 0) playback.next(asked);
      return files.perform(effect);
    }
    if (effect.op === "fs.readAt") return readAt(effect, asked);
    const { value, content = "" } = playback.take(asked);
    if (effect.op === "fs.read") return { payload: effect.text ? toBytes(content).toString() : toBytes(content) };
    if (effect.op !== "fs.list" || !isNarrower) return { value: value as Json };
    const folder = files.locate(effect.path, true);
    return { value: (value as FileEntry[]).filter(files.findListedIn(folder)) };
  }

  let isWatchingEnd = false;

  async function inProject(effect: FileEffect, { signal }: EffectContext): Promise<EffectReply> {
    if (!isWatchingEnd) signal.addEventListener("abort", () => overlay[Symbol.dispose]());
    isWatchingEnd = true;
    const asked = toKey(effect, root);
    // If the new build has gained a permission, a recorded refusal or listing no longer says what it would see.
    const paths = listPaths(effect).map((path) => pathFromRoot(root, path));
    const opens = (glob: string): boolean => paths.some((path) => path === "." || compileGlob(glob).match(path, true));
    const error = replies.get(asked)?.[0]?.error;
    if ((error?.code === "denied" || error?.isRefusal) && [...gainedRead, ...gainedWrite].some(opens))
      replies.delete(asked);
    if (effect.op === "fs.list" && gainedRead.some(opens)) throw playback.missing(`${asked}, with its new permissions`);
    try {
      // Unless the permissions have narrowed, a recorded reply has already passed this check.
      if (isNarrower || !replies.has(asked)) files.admit(effect);
      return await (isChange(effect) ? change : query)(effect, asked);
    } catch (error) {
      throw toFileError(error, effect);
    }
  }

  const performInTemp = createTempHandler(rules, bounds);

  /** No program runs in a replay, so if one could have written here, the recorded replies stand in for the folder. */
  async function inTemp(effect: FileEffect, context: EffectContext): Promise<EffectReply> {
    if (!replies.has(SHARED_TEMP_KEY)) return performInTemp(effect, context);
    const asked = toKey(effect, root);
    if (isChange(effect)) {
      if (!replies.has(toTempChangeKey(effect, root))) throw playback.missing(`${asked} in that way`);
      await performInTemp(effect, context).catch(() => undefined); // `node:sqlite` may go on to open the file.
    }
    if (effect.op === "fs.readAt") return readAt(effect, asked);
    const { value, content } = playback.take(asked);
    if (effect.op !== "fs.read") return { value: value as Json };
    return { payload: effect.text ? toBytes(content ?? "").toString() : toBytes(content ?? "") };
  }

  return routeFiles(root, inProject, inTemp);
}
