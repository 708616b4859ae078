// Records a call's file effects, and replays them against another build.
import { dirname, resolve } from "node:path";
import { errorCode } from "../../../base/errors.ts";
import type { Json } from "../../../base/json.ts";
import { isWithin } from "../../../base/paths.ts";
import type { EffectReply, Handler } from "../handler.ts";
import {
  type Playback,
  pathFromRoot,
  type RecordedReply,
  type Recorder,
  type Recording,
  toBytes,
} from "../recording.ts";
import { DISK } from "./disk.ts";
import { toFileError } from "./errors.ts";
import { compileGlob, globsAdded } from "./globs.ts";
import { FileOperations, followsLink } from "./operations.ts";
import { createStubLayer, type FileLayer, Overlay } from "./overlay.ts";
import { type FileEffect, type FileEntry, OPERATIONS } from "./requests.ts";
import { type FilePermissions, FileRules } from "./rules.ts";

function toKey(effect: FileEffect, root: string): string {
  const path = pathFromRoot(root, effect.path);
  if (effect.op === "fs.stat") return `${effect.follow ? "stat" : "lstat"} ${path}`;
  if (effect.op === "fs.rename") return `rename ${path} to ${pathFromRoot(root, effect.to)}`;
  const suffix = "recursive" in effect && effect.recursive ? " (recursive)" : "";
  return `${effect.op.slice("fs.".length)} ${path}${suffix}`;
}

/** Parses a `toKey` result into its verb, its path and " (recursive)". For a rename, the path is the target. */
const KEY =
  /^(read|write|l?stat|list|mkdir|remove|realpath|rename(?= .* to )) (?:(?<=^rename ).* to )?(.*?)( \(recursive\))?$/s;
const CHANGE_KEY = /^(write|mkdir|remove|rename) /;

/** Lists the files whose content a recording holds, relative to the project's root. */
export const listFilesRead = ({ answers }: Recording): string[] =>
  answers.flatMap(({ asked, content }) => (content === undefined ? [] : (KEY.exec(asked)?.[2] ?? asked)));

export const record =
  (handler: Handler<FileEffect>, recorder: Recorder): Handler<FileEffect> =>
  (effect, context) => {
    const work = handler(effect, context);
    if (recorder.isFull) return work;
    const { root } = recorder;
    return recorder.noteReply(toKey(effect, root), work, ({ value, payload }) => {
      const [{ files }, path] = [recorder.recording.deeds, pathFromRoot(root, effect.path)];
      if (effect.op === "fs.write")
        files.push({ op: effect.append ? "append" : "write", path, content: recorder.toContent(effect.payload ?? "") });
      else if (effect.op === "fs.remove") files.push({ op: "remove", path });
      else if (effect.op === "fs.rename") files.push({ op: "rename", path, to: pathFromRoot(root, effect.to) });
      return { value, content: payload === undefined ? undefined : recorder.toContent(payload) };
    });
  };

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

/** Changes go to an overlay, where they fail as they would on disk. Reads and listings get their recorded replies. */
export function replay(playback: Playback<FilePermissions>): Handler<FileEffect> {
  const { plugin, bounds, record, replies } = playback;
  const [{ root }, old, now] = [bounds, record.globs, plugin.permissions];
  const [gainedRead, gainedWrite] = [globsAdded(old.read, now.read), globsAdded(old.write, now.write)];
  const isNarrower = globsAdded(now.read, old.read).length + globsAdded(now.write, old.write).length > 0;

  const layer = createRecordedLayer(record.answers, root);
  const rules = new FileRules(plugin, bounds);
  const overlay = new Overlay(layer);
  const files = new FileOperations(rules, overlay);

  /** Recordings don't list existing files, so a file that is appended to, moved or removed is assumed to exist. */
  function assumeExists(effect: FileEffect): void {
    if (effect.op === "fs.mkdir" || (effect.op === "fs.write" && (!effect.append || effect.exclusive))) return;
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

  async function query(effect: FileEffect, asked: string): Promise<EffectReply> {
    if (effect.op === "fs.read" && !overlay.isEmpty && overlay.isOwn(files.locate(effect.path, true))) {
      playback.next(asked); // Skips the recorded reply: the build reads back what it wrote itself.
      return files.perform(effect);
    }
    const { value, content = "" } = playback.take(asked);
    if (effect.op === "fs.read") return { payload: effect.text ? toBytes(content).toString() : toBytes(content) };
    if (effect.op !== "fs.list" || !isNarrower) return { value: value as Json };
    const folder = files.locate(effect.path, true);
    return { value: (value as FileEntry[]).filter((entry) => files.isListed(folder, entry)) };
  }

  return async (effect) => {
    const asked = toKey(effect, root);
    // If the new build has gained a permission, a recorded refusal or listing no longer says what it would see.
    const paths = [effect.path, ...(effect.op === "fs.rename" ? [effect.to] : [])].map((path) =>
      pathFromRoot(root, path),
    );
    const opens = (glob: string): boolean => paths.some((path) => path === "." || compileGlob(glob).match(path, true));
    if (replies.get(asked)?.[0]?.error?.code === "denied" && [...gainedRead, ...gainedWrite].some(opens))
      replies.delete(asked);
    if (effect.op === "fs.list" && gainedRead.some(opens)) throw playback.missing(`${asked}, with its new permissions`);
    try {
      // Unless the permissions have narrowed, a recorded reply has already passed this check.
      if (isNarrower || !replies.has(asked)) files.admit(effect);
      return await ("isWrite" in OPERATIONS[effect.op] ? change : query)(effect, asked);
    } catch (error) {
      throw toFileError(error, effect);
    }
  };
}
