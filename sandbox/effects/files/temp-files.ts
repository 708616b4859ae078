// File effects under `os.tmpdir()`. They act on the disk at once, where the call's programs and databases see them.
import * as fs from "node:fs";
import { unlink } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { denied } from "../../../base/errors.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { isWithin } from "../../../base/paths.ts";
import { pinEntry } from "../../../base/pinned.ts";
import { byName } from "../../../base/text.ts";
import { TEMP_ROOT } from "../../protocol.ts";
import type { EffectReply } from "../handler.ts";
import { changeMode, DISK, writeFully } from "./disk.ts";
import { payloadToBytes } from "./edits.ts";
import { errnoError, notRecursive, notRegular, toFileError } from "./errors.ts";
import { Handles } from "./handles.ts";
import { resolveLinks } from "./links.ts";
import { forEachPaced } from "./paced.ts";
import { Quota } from "./quota.ts";
import { type FileEffect, type FileEffectOf, type FileEntry, followsLink, isChange } from "./requests.ts";
import type { FileRules } from "./rules.ts";

const { O_WRONLY, O_APPEND, O_CREAT, O_EXCL, O_TRUNC, O_NOFOLLOW, O_NONBLOCK } = fs.constants;

// Boundary: plugin and its programs -> host. Either can put a link in the folder, so each path is resolved here, and is
// then used through `pinEntry`, without following a link.
export class TempFiles {
  readonly #rules: FileRules;
  readonly #folder: string;
  readonly #quota = new Quota();
  readonly #handles = new Handles();

  /** `folder` is the real path behind `TEMP_ROOT`. */
  constructor(rules: FileRules, folder: string) {
    this.#rules = rules;
    this.#folder = folder;
  }

  async perform(effect: FileEffect, signal: AbortSignal): Promise<EffectReply> {
    try {
      const isMove = effect.op === "fs.rename";
      if (isMove && ![effect.path, effect.to].every((path) => isWithin(TEMP_ROOT, resolve(this.#rules.root, path))))
        throw errnoError("EXDEV");
      const real = this.#locate(effect.path, followsLink(effect));
      if (real === this.#folder && isChange(effect) && effect.op !== "fs.mkdir" && effect.op !== "fs.utimes")
        throw denied(`${TEMP_ROOT} itself can't be changed.`, "Make a folder in it with mkdtemp.");
      const reply = await this.#performAt(real, effect, signal);
      if (isChange(effect)) this.#handles.noteChange(effect, isMove ? this.#locate(effect.to, false) : real);
      return reply;
    } catch (error) {
      throw toFileError(error, effect);
    }
  }

  #toReal(path: string): string {
    return this.#folder + path.slice(TEMP_ROOT.length);
  }

  #toGuestPath(real: string): string {
    return TEMP_ROOT + real.slice(this.#folder.length);
  }

  #locate(given: string, follow: boolean): string {
    const readLink = (path: string): string | undefined =>
      isWithin(TEMP_ROOT, path) && path !== TEMP_ROOT ? DISK.readLink(this.#toReal(path)) : undefined;
    const path = resolveLinks(this.#rules.resolve(given), follow, readLink);
    if (isWithin(TEMP_ROOT, path)) return this.#toReal(path);
    throw denied(`${given} is a link that leads out of os.tmpdir().`, "Use the path that it leads to.");
  }

  async #performAt(real: string, effect: FileEffect, signal: AbortSignal): Promise<EffectReply> {
    switch (effect.op) {
      case "fs.read": {
        const bytes = await DISK.read(real, effect.path);
        return { payload: effect.text ? bytes.toString() : bytes };
      }
      case "fs.readAt": {
        const payload = await this.#handles.read(real, effect, () => DISK.open(real, effect.path), signal);
        return { payload, value: effect.withMode ? { mode: DISK.stat(real).mode } : undefined };
      }
      case "fs.stat":
        return { value: DISK.stat(real) };
      case "fs.realpath":
      case "fs.statfs":
        DISK.stat(real);
        return { value: effect.op === "fs.statfs" ? DISK.statDisk(this.#folder) : this.#toGuestPath(real) };
      case "fs.list": {
        const entries: FileEntry[] = [];
        await forEachPaced(DISK.entries(real), signal, (entry) => entries.push(entry));
        return { value: entries.sort((a, b) => byName(a.name, b.name)) };
      }
      case "fs.mkdir": {
        const first = this.#makeFolder(real, effect);
        return { value: effect.recursive && first ? this.#toGuestPath(first) : null };
      }
      case "fs.remove":
        await this.#remove(real, effect, signal);
        return {};
    }
    if (effect.op === "fs.link") throw this.#rules.refusal("read", this.#rules.resolve(effect.target), effect.target);
    using entry = pinEntry(real);
    if (effect.op === "fs.readlink") return { value: fs.readlinkSync(entry.path) };
    if (effect.op === "fs.utimes") fs.lutimesSync(entry.path, new Date(effect.atimeMs), new Date(effect.mtimeMs));
    else if (effect.op === "fs.chmod") changeMode(entry.path, effect.mode & 0o777);
    else if (effect.op === "fs.symlink") {
      this.#quota.addEntry();
      fs.symlinkSync(effect.target, entry.path);
    } else if (effect.op === "fs.rename") {
      using target = pinEntry(this.#locate(effect.to, false));
      fs.renameSync(entry.path, target.path);
    } else await this.#write(entry.path, effect);
    return {};
  }

  /** Returns the topmost folder that it made. */
  #makeFolder(real: string, effect: FileEffectOf<"fs.mkdir">): string | undefined {
    const { recursive, mode = 0o777 } = effect;
    if (recursive && DISK.isFolder(real)) return undefined;
    const isParentMissing = recursive && real !== this.#folder && !fs.existsSync(dirname(real));
    const first = isParentMissing ? this.#makeFolder(dirname(real), effect) : undefined;
    this.#quota.addEntry();
    using entry = pinEntry(real);
    fs.mkdirSync(entry.path, mode & 0o777);
    return first ?? real;
  }

  async #write(pinned: string, effect: FileEffectOf<"fs.write" | "fs.writeAt" | "fs.truncate">): Promise<void> {
    const old = fs.lstatSync(pinned, { throwIfNoEntry: false });
    const size = old?.size ?? 0;
    const bytes = payloadToBytes(effect.payload);
    let flags = O_WRONLY | O_NOFOLLOW | O_NONBLOCK;
    if (effect.op === "fs.write") {
      flags |= O_CREAT | (effect.exclusive ? O_EXCL : 0) | (effect.append ? O_APPEND : O_TRUNC);
      if (!old) this.#quota.addEntry();
    }
    const end = effect.op === "fs.truncate" ? effect.length : "position" in effect ? effect.position + bytes.length : 0;
    this.#quota.addBytes(Math.max(bytes.length, end - size));
    // Each write opens the file anew, but a descriptor that created a read-only file must still be able to fill it.
    const readOnlyMode = old?.isFile() && !(old.mode & 0o200) ? old.mode & 0o777 : undefined;
    if (readOnlyMode !== undefined) changeMode(pinned, readOnlyMode | 0o200);
    const fd = fs.openSync(pinned, flags, ((effect.op === "fs.write" ? effect.mode : undefined) ?? 0o666) & 0o777);
    try {
      if (!fs.fstatSync(fd).isFile()) throw notRegular(effect.path);
      if (readOnlyMode !== undefined) fs.fchmodSync(fd, readOnlyMode);
      if (effect.op === "fs.truncate") fs.ftruncateSync(fd, effect.length);
      else await writeFully(fd, bytes, "position" in effect ? effect.position : null);
    } finally {
      fs.closeSync(fd);
    }
  }

  /** Walks the tree itself, since `fs.rm` would follow a link that a running program put in place of a folder. */
  async #remove(real: string, effect: FileEffectOf<"fs.remove">, signal: AbortSignal): Promise<void> {
    const { path, as, recursive, force } = effect;
    const kind = force ? orUndefined(() => DISK.stat(real).kind, "ENOENT") : DISK.stat(real).kind;
    if (!kind) return;
    if (as === "rm" && kind === "directory" && !recursive) throw notRecursive(path);
    if (recursive && kind === "directory") {
      await forEachPaced(DISK.entries(real), signal, ({ name }) => this.#remove(join(real, name), effect, signal));
    }
    using entry = pinEntry(real);
    if (as === "rmdir" || (as === "rm" && kind === "directory")) fs.rmdirSync(entry.path);
    else await unlink(entry.path);
  }
}
