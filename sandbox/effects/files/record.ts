// Records a call's file effects for replay.ts. The keys are stored, so never change their form.
import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { isWithin } from "../../../base/paths.ts";
import { byteSize } from "../../frames.ts";
import { TEMP_ROOT } from "../../protocol.ts";
import type { EffectContext, EffectReply, Handler } from "../handler.ts";
import { pathFromRoot, RECORDING, type RecordedReply, type Recorder, type Recording } from "../recording.ts";
import { type Batch, recordBatch } from "./record-batch.ts";
import {
  type FileEffect,
  isChange,
  isContentRead,
  isReadAhead,
  listPaths,
  type PartReply,
  type ReadAhead,
  type ReadAheadEffect,
} from "./requests.ts";

export type FileRequest = FileEffect | ReadAheadEffect;

/** A recording has this key if a program could have used the temporary folder. */
export const SHARED_TEMP_KEY = "share its temporary folder";

/** The first test is only for speed. */
const isTempPath = (root: string, path: string): boolean =>
  path.includes(TEMP_ROOT.slice(TEMP_ROOT.lastIndexOf("/") + 1)) && isWithin(TEMP_ROOT, resolve(root, path));

export const touchesTemp = (root: string, effect: FileEffect): boolean =>
  listPaths(effect).some((path) => isTempPath(root, path));

export const toKeyPath = (root: string, path: string): string =>
  isTempPath(root, path) ? resolve(root, path) : pathFromRoot(root, path);

const VERBS: Partial<Record<FileEffect["op"], string>> = { "fs.readAt": "read", "fs.writeAt": "patch" };

/** A read by position has this key if it gets the whole file or fails, and otherwise that of `toPartKey`. */
export function toKey(effect: FileEffect, root: string): string {
  const path = toKeyPath(root, effect.path);
  if (effect.op === "fs.stat") return `${effect.follow ? "stat" : "lstat"} ${path}`;
  if (effect.op === "fs.rename") return `rename ${path} to ${toKeyPath(root, effect.to)}`;
  const suffix = "recursive" in effect && effect.recursive ? " (recursive)" : "";
  return `${VERBS[effect.op] ?? effect.op.slice("fs.".length)} ${path}${suffix}`;
}

export const toPartKey = (effect: FileEffect, root: string): string => `seek in ${toKeyPath(root, effect.path)}`;
/** The value of a reply with a `toPartKey`. */
export type RecordedPart = { position: number; reachesEnd: boolean; mode?: number };

/** A program's recorded output holds only for the temporary files that it was given, so each change has this key too. */
export function toTempChangeKey(effect: FileEffect, root: string): string {
  const { payload = "", ...fields } = effect;
  // Times differ from one run to the next.
  const change = createHash("sha1").update(effect.op === "fs.utimes" ? "" : JSON.stringify(fields));
  return `change ${toKeyPath(root, effect.path)} by ${change.update(payload).digest("base64url")}`;
}

const CHANGES = "write|patch|truncate|mkdir|remove|chmod|utimes|symlink|link";
/** Parses a key into its verb, its path and " (recursive)". For a rename, the path is the target. */
export const KEY = new RegExp(
  `^(read|seek in|l?stat|statfs|list|realpath|readlink|${CHANGES}|rename(?= .* to )) (?:(?<=^rename ).* to )?(.*?)( \\(recursive\\))?$`,
  "s",
);
export const CHANGE_KEY = new RegExp(`^(${CHANGES}|rename) (?!${TEMP_ROOT})`);

/** Lists the files whose content a recording holds, relative to the project's root. */
export const listFilesRead = ({ answers }: Recording): string[] =>
  answers.flatMap(({ asked, content }) => (content === undefined ? [] : (KEY.exec(asked)?.[2] ?? asked)));

function describeRead(
  effect: FileEffect,
  root: string,
  asked: string,
  value: unknown,
  content: Buffer,
): RecordedReply & { content: Buffer } {
  if (effect.op !== "fs.readAt") return { asked, content };
  const part: RecordedPart = {
    position: effect.position,
    reachesEnd: content.length < effect.length,
    ...(value as PartReply),
  };
  return part.position === 0 && part.reachesEnd
    ? { asked, value, content }
    : { asked: toPartKey(effect, root), value: part, content };
}

export function record(handler: Handler<FileRequest>, recorder: Recorder): Handler<FileRequest> {
  const { root } = recorder;
  /** The files of the last read-ahead. One counts as read only once the guest says that it was. */
  let batch: Batch | undefined;
  /** How much of each file the call has read outside of batches, by the key of a read of all of it. */
  const readBytes = new Map<string, number>();
  let isWatchingTemp = false;
  const note = (asked: string): void =>
    void (recorder.fits(asked.length) && recorder.recording.answers.push({ asked }));

  async function recordReadAhead(effect: ReadAheadEffect, context: EffectContext): Promise<EffectReply> {
    if (batch && effect.op !== "fs.readAhead") recordBatch(recorder, batch, effect);
    batch = undefined;
    const reply = await handler(effect, context);
    if (!reply.value) return reply;
    const value = { ...(reply.value as ReadAhead), wantsNotes: true };
    batch = { ...value, payload: reply.payload as Uint8Array };
    return { ...reply, value };
  }

  function recordRead(effect: FileEffect, asked: string, { value, payload = "" }: EffectReply): void {
    const bytes = (readBytes.get(asked) ?? 0) + byteSize(payload);
    readBytes.set(asked, bytes);
    // The content is copied, since the next read may reuse the payload's memory.
    if (bytes <= RECORDING.fileBytes) recorder.noteRead(describeRead(effect, root, asked, value, Buffer.from(payload)));
    else recorder.dropReads([asked, toPartKey(effect, root)]);
  }

  return (effect, context) => {
    if (recorder.isFull) return handler(effect, context);
    if (isReadAhead(effect)) return recordReadAhead(effect, context);
    const isTemp = touchesTemp(root, effect);
    if (isTemp && !isWatchingTemp) context.temp.whenShared(() => note(SHARED_TEMP_KEY));
    isWatchingTemp ||= isTemp;
    if (isTemp && isChange(effect)) note(toTempChangeKey(effect, root));
    const asked = toKey(effect, root);
    if (isContentRead(effect) && !recorder.keepsRead(asked)) return handler(effect, context);
    return recorder.noteReply(asked, handler(effect, context), (reply) =>
      isContentRead(effect) ? void recordRead(effect, asked, reply) : { value: reply.value },
    );
  };
}
