// Reads many small files in one effect, for a guest that expects to need them. See guest/lib/fs/read-ahead.ts.
import { isAscii } from "node:buffer";
import { closeSync, constants, lstatSync, openSync, readSync } from "node:fs";
import { join, relative } from "node:path";
import { KB, MB } from "../../../base/bytes.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { pinFolder } from "../../../base/pinned.ts";
import type { Payload } from "../../protocol.ts";
import { isKeyFile } from "../../secrets/key-files.ts";
import { mayHoldKeys } from "../../secrets/key-values.ts";
import { projectKeys } from "../../secrets/project-keys.ts";
import type { EffectReply } from "../handler.ts";
import { packStat } from "./packed-stats.ts";
import type { NoteUse, ReadAhead, ReadAheadEffect } from "./requests.ts";
import type { FileRules } from "./rules.ts";

const FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
const BATCH = { files: 1000, bytes: MB, fileBytes: 256 * KB, ms: 4 } as const;
const SKIPPED = -1;
/** Every batch is read into this, and copied out before the next. */
const bytes = Buffer.allocUnsafeSlow(BATCH.bytes + BATCH.fileBytes);

type Request = Extract<ReadAheadEffect, { op: "fs.readAhead" }>;

interface OpenFolder extends Disposable {
  real: string;
  path: string;
  mayWriteSome: boolean;
  allows(name: string): boolean;
}

// Boundary: plugin -> host. The guest may keep quiet about what it went on to use, so no file that may hold a key is
// read ahead. Keeping quiet about another file gains it nothing: it could overwrite that file unread anyway.
function openFolder(rules: FileRules, given: string): OpenFolder | undefined {
  const real = rules.resolve(given);
  if (!rules.leadsTo("read", real) || isKeyFile(`${relative(rules.root, real)}/`)) return undefined;
  const isReadable = rules.findReadableIn(real);
  const isInGit = /\.git/i.test(real);
  const allows = (name: string): boolean =>
    !/^\.{0,2}$/.test(name) &&
    name.length <= 255 &&
    isReadable(name) &&
    !mayHoldKeys(name) &&
    !(isInGit && isKeyFile(join(real, name)));
  // `pinFolder` throws if the path holds a link.
  return { ...pinFolder(real), real, mayWriteSome: rules.leadsTo("write", real), allows };
}

/** Returns the file's length. Reading by position fails on a pipe or a folder, so it needs no `fstat` first. */
function readInto(target: Buffer, offset: number, path: string): number {
  let fd: number | undefined;
  try {
    fd = openSync(path, FLAGS);
    for (let length = 0; length < BATCH.fileBytes; ) {
      const count = readSync(fd, target, offset + length, BATCH.fileBytes - length, length);
      if (count === 0) return length;
      length += count;
    }
    return SKIPPED;
  } catch {
    return SKIPPED;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

/** It is synchronous, and so stops after a few milliseconds. `watch` decides on each file that the plugin may write. */
export function readAhead(
  rules: FileRules,
  { paths, content: form, withStats }: Request,
  watch: (index: number, real: string, pinned: string) => boolean,
): { value: ReadAhead; payload: Payload } {
  const deadline = performance.now() + BATCH.ms;
  const lengths: number[] = [];
  const stats: number[] = [];
  let filled = 0;
  let folderGiven: string | undefined;
  let folder: OpenFolder | undefined;
  try {
    for (const path of paths.slice(0, BATCH.files)) {
      const nameAt = path.lastIndexOf("/") + 1;
      const [given, name] = [path.slice(0, nameAt), path.slice(nameAt)];
      if (given !== folderGiven) {
        folder?.[Symbol.dispose]();
        folder = orUndefined(() => openFolder(rules, given));
        folderGiven = given;
      }
      let pinned = folder?.allows(name) ? `${folder.path}/${name}` : undefined;
      const real = pinned && folder?.mayWriteSome ? join(folder.real, name) : undefined;
      if (pinned && real && rules.may("write", real) && !watch(lengths.length, real, pinned)) pinned = undefined;
      const stat = withStats && pinned ? orUndefined(() => lstatSync(pinned)) : undefined;
      const isSkipped = !pinned || (withStats && !stat?.isFile());
      const length = isSkipped ? SKIPPED : form === "none" ? 0 : readInto(bytes, filled, pinned as string);
      lengths.push(length);
      if (withStats) packStat(stats, length === SKIPPED ? undefined : stat);
      filled += Math.max(0, length);
      if (filled >= BATCH.bytes || performance.now() > deadline) break;
    }
  } finally {
    folder?.[Symbol.dispose]();
  }
  projectKeys(rules.root).expireLazily();
  const content = bytes.subarray(0, filled);
  if (form !== "text") return { value: { lengths, stats }, payload: Buffer.from(content) };
  if (isAscii(content)) return { value: { lengths, stats }, payload: content.toString("latin1") };
  let offset = 0;
  const texts = lengths.map((length) => {
    offset += Math.max(0, length);
    return length === SKIPPED ? undefined : content.toString("utf8", offset - length, offset);
  });
  return { value: { lengths: texts.map((text) => text?.length ?? SKIPPED), stats }, payload: texts.join("") };
}

/** Handles one call's `fs.readAhead` and `fs.noteReads`. `watchAhead` is that of `LiveRun`. */
export function createReadAhead(
  rules: FileRules,
  watchAhead: (real: string, pinned: string) => NoteUse | undefined,
): (effect: ReadAheadEffect) => EffectReply {
  const watched = new Map<number, NoteUse>();
  return (effect) => {
    if (effect.op === "fs.noteReads") {
      for (const use of ["lstat", "stat", "read"] as const)
        for (const index of new Set(effect[use])) watched.get(index)?.(use === "read");
      watched.clear();
      return {};
    }
    watched.clear();
    const { value, payload } = readAhead(rules, effect, (index, real, pinned) => {
      const noteUse = watchAhead(real, pinned);
      if (noteUse) watched.set(index, noteUse);
      return noteUse !== undefined;
    });
    return { value: { ...value, wantsNotes: watched.size > 0 }, payload };
  };
}
