import { basename, dirname, join, relative } from "node:path";
import { errorCode, tooLarge } from "../../../base/errors.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { isWithin } from "../../../base/paths.ts";
import { byName } from "../../../base/text.ts";
import { MAX } from "../../limits.ts";
import { TEMP_ROOT } from "../../protocol.ts";
import type { EffectReply } from "../handler.ts";
import { setMode, setTimes, truncate, writeAt, writeFile } from "./edits.ts";
import { errnoError, notRecursive, toAbsence, toFileError, withHiddenSettings } from "./errors.ts";
import { Handles } from "./handles.ts";
import { newNode, type OverlayFile } from "./layer.ts";
import type { Entry, Overlay } from "./overlay.ts";
import { forEachPaced } from "./paced.ts";
import {
  type FileEffect,
  type FileEffectOf,
  type FileEntry,
  followsLink,
  isChange,
  isContentRead,
  listPaths,
} from "./requests.ts";
import type { FileRules } from "./rules.ts";
import { isIgnoreFile, isSettingsFile } from "./settings-files.ts";
import { createLinkCheck, requireSafeMode } from "./widening.ts";

/** What a copied piece counts against the quota at least, which bounds the memory that copies take. */
const PIECE_BYTES = 4096;

/** Checks each file effect by its real path, and then performs it on an overlay, where it works or fails as in Node. */
export class FileOperations {
  readonly #rules: FileRules;
  readonly #overlay: Overlay;
  readonly #handles = new Handles();

  constructor(rules: FileRules, overlay: Overlay) {
    this.#rules = rules;
    this.#overlay = overlay;
    // A reader of the overlay would miss what a program goes on to do to the file on the disk.
    overlay.beforeClear.add(() => this.#handles.reopen((real) => overlay.covers(real)));
  }

  /** `signal` aborts when the call ends. That stops a long listing or removal, and closes the call's files. */
  async perform(effect: FileEffect, signal?: AbortSignal): Promise<EffectReply> {
    try {
      if (effect.path === "") throw errnoError("ENOENT");
      const known = "isProbe" in effect && effect.isProbe && this.#describeAncestor(effect);
      if (known) return known;
      this.#checkTrailingSlash(effect);
      const real = this.admit(effect);
      const reply = await this.#performAt(real, effect, signal);
      if (isChange(effect)) this.#handles.noteChange(effect, "to" in effect ? this.locate(effect.to, false) : real);
      return reply;
    } catch (error) {
      throw toFileError(error, effect);
    }
  }

  /** Packages walk up from the project, and down from `/`. A plugin knows those folders from `process.cwd()` anyway. */
  #describeAncestor(effect: FileEffect): EffectReply | undefined {
    const path = this.#rules.resolve(effect.path);
    const { root } = this.#rules;
    if (isWithin(root, path) || !(isWithin(path, root) || isWithin(path, TEMP_ROOT))) {
      const isBareRoot = path === root && effect.op === "fs.stat" && !this.#rules.leadsTo("read", root);
      if (!isBareRoot) return undefined;
    }
    if (effect.op === "fs.stat") return { value: newNode("directory").stat };
    if (effect.op === "fs.list") return { value: [] };
    return effect.op === "fs.realpath" ? { value: path } : undefined;
  }

  locate(given: string, follow: boolean): string {
    return this.#overlay.locate(this.#rules.resolve(given), follow);
  }

  /**
   * Returns the effect's real path, or throws if the rules forbid it. A refusal doesn't reveal whether the file exists.
   */
  admit(effect: FileEffect): string {
    const [rules, real] = [this.#rules, this.locate(effect.path, followsLink(effect))];
    if (effect.op === "fs.remove" || effect.op === "fs.rename")
      this.#requireChangeable({ real, kind: "directory" }, effect.path);
    else if (effect.op === "fs.mkdir") {
      if (!rules.leadsTo("write", real)) throw rules.refusal("write", real, effect.path);
    } else if (effect.op === "fs.chmod" || effect.op === "fs.utimes")
      this.#requireChangeable({ real, kind: this.#isFolder(real) ? "directory" : "file" }, effect.path);
    else if (isChange(effect)) rules.require("write", real, effect.path);
    else if (!rules.may("read", real)) {
      // Folders above a granted path are visible too: with "docs/api/**", the plugin may stat and list `docs`.
      const isVisible = isContentRead(effect)
        ? rules.leadsTo("read", real) && this.#isFolder(real)
        : (rules.leadsTo("read", real) || rules.leadsTo("write", real)) && !this.#isNonFolder(real);
      if (!isVisible) throw this.#refuseRead(real, effect);
    }
    return real;
  }

  #refuseRead(real: string, effect: FileEffect): Error {
    const rules = this.#rules;
    const refusal = rules.refusal("read", real, effect.path);
    if (!("isProbe" in effect && effect.isProbe)) return refusal;
    const exists = isWithin(rules.root, real) && this.#overlay.kindOf(real) !== undefined;
    // A package that took a writable file for missing might overwrite it. Whether it exists is no secret from a writer.
    const isWritable = rules.may("write", real);
    if (isWritable && !exists) return errnoError("ENOENT");
    const error = isWritable ? refusal : toAbsence(refusal, effect);
    if (exists && this.#isSettingsFile(real, effect.path)) return withHiddenSettings(error, relative(rules.root, real));
    if (exists && !isWritable) rules.warnOfHiddenFile(real, this.#isFolder(real));
    return error;
  }

  // Boundary: plugin -> host. Any guest can claim to be a package, and this tells it that the file exists. So it holds
  // only in the folders above what the plugin may read, whose names are no secret from it.
  #isSettingsFile(real: string, given: string): boolean {
    const rules = this.#rules;
    return (
      isSettingsFile(rules.root, rules.resolve(given), real) &&
      this.#overlay.kindOf(real) === "file" &&
      [real, this.locate(given, false)].every((path) => rules.mayLearnOf(path))
    );
  }

  async #performAt(real: string, effect: FileEffect, signal: AbortSignal | undefined): Promise<EffectReply> {
    const overlay = this.#overlay;
    switch (effect.op) {
      case "fs.read": {
        const bytes = await overlay.read(real, effect.path);
        return { payload: effect.text ? bytes.toString() : bytes };
      }
      case "fs.readAt": {
        const payload = await this.#handles.read(real, effect, () => overlay.open(real, effect.path), signal);
        return { payload, value: effect.withMode ? { mode: overlay.get(real).stat.mode } : undefined };
      }
      case "fs.stat":
      case "fs.realpath":
      case "fs.statfs": {
        const { stat } = overlay.get(real);
        if (effect.op === "fs.statfs") return { value: overlay.layer.statDisk(this.#rules.root) };
        return { value: effect.op === "fs.stat" ? stat : real };
      }
      case "fs.readlink":
        if (overlay.get(real).stat.kind !== "symlink") throw errnoError("EINVAL");
        return { value: overlay.readLink(real) };
      case "fs.list": {
        const shown: FileEntry[] = [];
        const isListed = this.findListedIn(real);
        await forEachPaced(overlay.entries(real), signal, (entry) => {
          if (isListed(entry)) shown.push(entry);
          else if (effect.isProbe && isIgnoreFile(entry.name))
            this.#rules.warnOfHiddenFile(join(real, entry.name), false);
        });
        return { value: shown.sort((a, b) => byName(a.name, b.name)) };
      }
      case "fs.mkdir": {
        const first = this.makeFolder(real, effect.recursive, effect.mode);
        return { value: (effect.recursive && first) || null };
      }
      case "fs.write":
        return writeFile(overlay, real, effect);
      case "fs.writeAt":
        return writeAt(overlay, real, effect);
      case "fs.truncate":
        return truncate(overlay, real, effect);
      case "fs.chmod":
        requireSafeMode(this.#rules, real, overlay.get(real), effect);
        return setMode(overlay, real, effect);
      case "fs.utimes":
        return setTimes(overlay, real, effect);
      case "fs.symlink":
        return this.#symlink(real, effect);
      case "fs.link":
        return this.#copyOwnFile(real, effect);
      case "fs.remove":
        return this.#remove(real, effect, signal);
      case "fs.rename":
        return this.#rename(real, effect);
    }
  }

  #isFolder(real: string): boolean {
    return this.#overlay.kindOf(real) === "directory";
  }

  #isNonFolder(real: string): boolean {
    return (this.#overlay.kindOf(real) ?? "directory") !== "directory";
  }

  /** Fails `file/` as Node does. Skips forbidden paths, since ENOTDIR would reveal that a file exists there. */
  #checkTrailingSlash(effect: FileEffect): void {
    if (effect.op === "fs.mkdir" || !listPaths(effect).some((path) => /\/\.?$/.test(path))) return;
    const real = this.locate(effect.path, true);
    if (!this.#rules.may("read", real) && !this.#rules.may("write", real)) return;
    if (effect.op === "fs.write") throw errnoError("EISDIR");
    if (this.#isNonFolder(real)) throw errnoError("ENOTDIR");
  }

  #requireChangeable({ real, kind }: Entry, given: string): void {
    const rules = this.#rules;
    const allowed =
      kind === "directory" ? real !== rules.root && rules.leadsTo("write", real) : rules.may("write", real);
    if (!allowed) throw rules.refusal("write", real, given);
  }

  /** Returns whether a listing of `folder` includes an entry: it must be readable, or a folder above something that is. */
  findListedIn(folder: string): (entry: FileEntry) => boolean {
    const rules = this.#rules;
    const isReadable = rules.findReadableIn(folder);
    return ({ name, kind }) => {
      if (kind !== "symlink")
        return isReadable(name) || (kind === "directory" && rules.leadsTo("read", join(folder, name)));
      const target = orUndefined(() => this.#overlay.locate(join(folder, name), true)) ?? join(folder, name);
      return rules.may("read", target) || (this.#isFolder(target) && rules.leadsTo("read", target));
    };
  }

  /** Makes a folder without checking permissions. Returns the topmost folder that it made. */
  makeFolder(real: string, recursive: boolean, mode?: number): string | undefined {
    const [overlay, parent] = [this.#overlay, dirname(real)];
    const first = recursive && !overlay.kindOf(parent) ? this.makeFolder(parent, true, mode) : undefined;
    if (recursive && this.#isFolder(real)) return first;
    this.#requireRoomFor(real);
    overlay.set(real, newNode("directory", mode));
    return first ?? real;
  }

  #requireRoomFor(real: string): void {
    const overlay = this.#overlay;
    overlay.requireFolder(dirname(real));
    if (overlay.kindOf(real)) throw errnoError("EEXIST");
    overlay.requireWritable(dirname(real));
    overlay.quota.addEntry();
  }

  #symlink(real: string, { path, target }: FileEffectOf<"fs.symlink">): EffectReply {
    if (target === "") throw errnoError("ENOENT");
    this.#requireRoomFor(real);
    createLinkCheck(this.#rules, this.#overlay)({ real, given: path, target });
    const node = newNode("symlink");
    this.#overlay.set(real, { ...node, stat: { ...node.stat, size: Buffer.byteLength(target) }, target });
    return {};
  }

  #copyOwnFile(real: string, { target }: FileEffectOf<"fs.link">): EffectReply {
    const [overlay, rules, source] = [this.#overlay, this.#rules, this.locate(target, true)];
    if (!overlay.isOwn(source) || overlay.kindOf(source) !== "file" || rules.may("read", real))
      throw rules.refusal("read", source, target);
    this.#requireRoomFor(real);
    const file = overlay.get(source);
    overlay.quota.addBytes(Math.max(file.stat.size, file.pieces.length * PIECE_BYTES));
    overlay.set(real, { ...file, pieces: file.pieces.map((piece) => ({ ...piece })) });
    return {};
  }

  /** Checks every entry first, and removes only those, so that a refusal removes nothing. */
  async #remove(
    real: string,
    effect: FileEffectOf<"fs.remove">,
    signal: AbortSignal | undefined,
  ): Promise<EffectReply> {
    const [overlay, { path, as, recursive, force, wasCopied }] = [this.#overlay, effect];
    try {
      const { kind } = overlay.get(real).stat;
      this.#requireChangeable({ real, kind }, path);
      if (as === "unlink" && kind === "directory") throw errnoError(process.platform === "linux" ? "EISDIR" : "EPERM");
      if (as === "rmdir" && !recursive) this.#requireEmptyFolder(real);
      if (as === "rm" && !recursive && kind === "directory") throw notRecursive(path);
      const checked: string[] = [];
      await forEachPaced(overlay.walk({ real, kind }), signal, (entry) => {
        const given = join(path, relative(real, entry.real));
        this.#requireChangeable(entry, given);
        if (wasCopied && entry.real !== real) this.#requireListed(entry, given);
        overlay.requireWritable(dirname(entry.real));
        checked.push(entry.real);
      });
      for (const one of checked) overlay.set(one, null);
    } catch (error) {
      if (!force || errorCode(error) !== "ENOENT") throw error;
    }
    return {};
  }

  #requireListed({ real, kind }: Entry, given: string): void {
    const isListed = this.findListedIn(dirname(real));
    if (!isListed({ name: basename(real), kind })) throw this.#rules.refusal("read", real, given);
  }

  #requireEmptyFolder(real: string): void {
    if (!this.#isFolder(real)) throw errnoError("ENOTDIR");
    if (this.#overlay.entries(real).some(() => true)) throw errnoError("ENOTEMPTY");
  }

  /** Synchronous, so that no other effect adds an entry after the checks. `MAX.movedEntries` bounds the time taken. */
  #rename(source: string, { path, to }: FileEffectOf<"fs.rename">): EffectReply {
    const [overlay, rules] = [this.#overlay, this.#rules];
    const top = { real: source, kind: overlay.get(source).stat.kind };
    this.#requireChangeable(top, path);
    const target = this.locate(to, false);
    const moves: [string, string, OverlayFile][] = [];
    const requireSafeLink = createLinkCheck(rules, overlay);
    for (const entry of overlay.walk(top)) {
      if (moves.length > MAX.movedEntries) {
        const problem = `${path} holds more than ${MAX.movedEntries.toLocaleString("en")} entries, too many to move at once.`;
        throw tooLarge(problem, "Move what is in it in parts.");
      }
      const inner = relative(source, entry.real);
      const [from, moved] = [join(path, inner), join(target, inner)];
      this.#requireChangeable(entry, from);
      this.#requireChangeable({ real: moved, kind: entry.kind }, join(to, inner));
      // Permission to write must not let a plugin read a file by moving it to a readable place.
      if (entry.kind !== "directory" && rules.may("read", moved)) rules.require("read", entry.real, from);
      const node = overlay.get(entry.real);
      const link = entry.kind === "symlink" ? overlay.readLink(entry.real) : undefined;
      // A relative link leads somewhere new once it has moved, so it is checked and made like a new one.
      if (link !== undefined) requireSafeLink({ real: moved, given: from, target: link });
      moves.push([entry.real, moved, link === undefined ? node : { ...node, base: undefined, target: link }]);
    }
    overlay.requireFolder(dirname(target));
    if (target === source) return {};
    if (isWithin(source, target)) throw errnoError("EINVAL");
    if (isWithin(target, source)) throw errnoError("ENOTEMPTY");
    if (top.kind !== "directory" && this.#isFolder(target)) throw errnoError("EISDIR");
    if (top.kind === "directory" && overlay.kindOf(target)) this.#requireEmptyFolder(target);
    for (const real of [source, target]) overlay.requireWritable(dirname(real));
    for (const [from, moved, node] of moves) {
      overlay.set(from, null);
      overlay.set(moved, node);
    }
    return {};
  }
}
