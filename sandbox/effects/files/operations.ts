import { constants } from "node:fs";
import { dirname, join, relative } from "node:path";
import { denied, errorCode, tooLarge } from "../../../base/errors.ts";
import { isWithin } from "../../../base/paths.ts";
import { byName } from "../../../base/text.ts";
import { MAX } from "../../limits.ts";
import type { EffectReply } from "../handler.ts";
import { errnoError, fileTooLarge, notRecursive, toFileError } from "./errors.ts";
import { type Entry, newNode, type Overlay } from "./overlay.ts";
import { forEachPaced } from "./paced.ts";
import type { FileEffect, FileEffectOf, FileEntry } from "./requests.ts";
import type { FileRules } from "./rules.ts";

/** Whether the effect follows a link in the last component of its path. */
export const followsLink = (effect: FileEffect): boolean =>
  effect.op === "fs.stat" ? effect.follow : effect.op !== "fs.remove" && effect.op !== "fs.rename";

/** Checks each file effect by its real path, and then performs it on an overlay, where it works or fails as in Node. */
export class FileOperations {
  readonly #rules: FileRules;
  readonly #overlay: Overlay;

  constructor(rules: FileRules, overlay: Overlay) {
    this.#rules = rules;
    this.#overlay = overlay;
  }

  /** A long listing or removal stops when `signal` aborts. */
  async perform(effect: FileEffect, signal?: AbortSignal): Promise<EffectReply> {
    try {
      if (effect.path === "") throw errnoError("ENOENT");
      this.#checkTrailingSlash(effect);
      return await this.#performAt(this.admit(effect), effect, signal);
    } catch (error) {
      throw toFileError(error, effect);
    }
  }

  locate(given: string, follow: boolean): string {
    return this.#overlay.locate(this.#rules.resolve(given), follow);
  }

  /**
   * Returns the effect's real path, or throws if the rules forbid it. A refusal doesn't reveal whether the file exists.
   */
  admit(effect: FileEffect): string {
    const [rules, real] = [this.#rules, this.locate(effect.path, followsLink(effect))];
    if (effect.op === "fs.write") rules.require("write", real, effect.path);
    else if (effect.op === "fs.remove" || effect.op === "fs.rename")
      this.#requireChangeable({ real, kind: "directory" }, effect.path);
    else if (effect.op === "fs.mkdir") {
      if (!rules.leadsTo("write", real)) throw rules.refusal("write", real, effect.path);
    } else if (!rules.may("read", real)) {
      // Folders above a granted path are visible too: with "docs/api/**", the plugin may stat and list `docs`.
      const isVisible =
        effect.op === "fs.read"
          ? rules.leadsTo("read", real) && this.#isFolder(real)
          : (rules.leadsTo("read", real) || rules.leadsTo("write", real)) && !this.#isNonFolder(real);
      if (!isVisible) throw rules.refusal("read", real, effect.path);
    }
    return real;
  }

  async #performAt(real: string, effect: FileEffect, signal: AbortSignal | undefined): Promise<EffectReply> {
    switch (effect.op) {
      case "fs.read": {
        const bytes = await this.#overlay.read(real, effect.path);
        return { payload: effect.text ? bytes.toString() : bytes };
      }
      case "fs.stat":
      case "fs.realpath": {
        const { stat } = this.#overlay.get(real);
        return { value: effect.op === "fs.stat" ? stat : real };
      }
      case "fs.list": {
        const shown: FileEntry[] = [];
        await forEachPaced(this.#overlay.entries(real), signal, (one) => this.isListed(real, one) && shown.push(one));
        return { value: shown.sort((a, b) => byName(a.name, b.name)) };
      }
      case "fs.mkdir": {
        const first = this.makeFolder(real, effect.recursive);
        return { value: (effect.recursive && first) || null };
      }
      case "fs.write":
        return this.#write(real, effect);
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
    const paths = effect.op === "fs.rename" ? [effect.path, effect.to] : [effect.path];
    if (effect.op === "fs.mkdir" || !paths.some((path) => /\/\.?$/.test(path))) return;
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

  /** Whether a listing of `folder` includes the entry: it must be readable, or a folder above something readable. */
  isListed(folder: string, { name, kind }: FileEntry): boolean {
    const target = kind === "symlink" ? this.#overlay.locate(join(folder, name), true) : join(folder, name);
    if (this.#rules.may("read", target)) return true;
    return (
      (kind === "directory" || (kind === "symlink" && this.#isFolder(target))) && this.#rules.leadsTo("read", target)
    );
  }

  /** Makes a folder without checking permissions. Returns the topmost folder that it made. */
  makeFolder(real: string, recursive: boolean): string | undefined {
    const overlay = this.#overlay;
    const first = recursive && !overlay.kindOf(dirname(real)) ? this.makeFolder(dirname(real), true) : undefined;
    overlay.requireFolder(dirname(real));
    if (recursive && this.#isFolder(real)) return first;
    if (overlay.kindOf(real)) throw errnoError("EEXIST");
    overlay.requireWritable(dirname(real));
    overlay.set(real, newNode("directory"));
    return first ?? real;
  }

  async #write(
    real: string,
    { path, append, exclusive, payload = "" }: FileEffectOf<"fs.write">,
  ): Promise<EffectReply> {
    const [overlay, content] = [this.#overlay, Buffer.from(payload)];
    overlay.requireFolder(dirname(real));
    const old = overlay.kindOf(real) ? overlay.get(real) : undefined;
    if (old && exclusive) throw errnoError("EEXIST");
    if (old?.stat.kind === "directory") throw errnoError("EISDIR");
    if (old && append && old.stat.kind !== "file") throw denied(`${path} is not a regular file.`);
    if (old?.base) overlay.layer.requireWritable(old.base);
    if (!old || !append) overlay.requireWritable(dirname(real));
    const fresh = newNode("file");
    const file = append && old ? old : fresh;
    const size = file.stat.size + content.length;
    if (size > MAX.fileBytes) throw fileTooLarge(path);
    file.chunks.push(await overlay.hold(content));
    const stat = { ...fresh.stat, size, mode: constants.S_IFREG | ((old ?? fresh).stat.mode & 0o7777) };
    const writtenBytes = (file.writtenBytes ?? 0) + content.length;
    overlay.set(real, { ...file, stat, writtenBytes, hasOwnMode: old?.hasOwnMode });
    return {};
  }

  /** Checks every entry first, and removes only those, so that a refusal removes nothing. */
  async #remove(
    real: string,
    effect: FileEffectOf<"fs.remove">,
    signal: AbortSignal | undefined,
  ): Promise<EffectReply> {
    const [overlay, { path, as, recursive, force }] = [this.#overlay, effect];
    try {
      const { kind } = overlay.get(real).stat;
      this.#requireChangeable({ real, kind }, path);
      if (as === "unlink" && kind === "directory") throw errnoError(process.platform === "linux" ? "EISDIR" : "EPERM");
      if (as === "rmdir" && !recursive) this.#requireEmptyFolder(real);
      if (as === "rm" && !recursive && kind === "directory") throw notRecursive(path);
      const checked: string[] = [];
      await forEachPaced(overlay.walk({ real, kind }), signal, (entry) => {
        this.#requireChangeable(entry, join(path, relative(real, entry.real)));
        overlay.requireWritable(dirname(entry.real));
        checked.push(entry.real);
      });
      for (const one of checked) overlay.set(one, null);
    } catch (error) {
      if (!force || errorCode(error) !== "ENOENT") throw error;
    }
    return {};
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
    const moves: [string, string][] = [];
    for (const entry of overlay.walk(top)) {
      if (moves.length > MAX.movedEntries) {
        const problem = `${path} holds more than ${MAX.movedEntries.toLocaleString("en")} entries, too many to move at once.`;
        throw tooLarge(problem, "Move what is in it in parts.");
      }
      const inner = relative(source, entry.real);
      const [from, moved] = [join(path, inner), join(target, inner)];
      // A moved relative link points somewhere new, perhaps outside the project, and other programs would follow it.
      if (entry.kind === "symlink") throw denied(`${from} is a symbolic link, which a plugin may not move.`);
      this.#requireChangeable(entry, from);
      this.#requireChangeable({ real: moved, kind: entry.kind }, join(to, inner));
      // Permission to write must not let a plugin read a file by moving it to a readable place.
      if (entry.kind !== "directory" && rules.may("read", moved)) rules.require("read", entry.real, from);
      moves.push([entry.real, moved]);
    }
    overlay.requireFolder(dirname(target));
    if (target === source) return {};
    if (isWithin(source, target)) throw errnoError("EINVAL");
    if (isWithin(target, source)) throw errnoError("ENOTEMPTY");
    if (top.kind !== "directory" && this.#isFolder(target)) throw errnoError("EISDIR");
    if (top.kind === "directory" && overlay.kindOf(target)) this.#requireEmptyFolder(target);
    for (const real of [source, target]) overlay.requireWritable(dirname(real));
    for (const [from, moved, node] of moves.map((move) => [...move, overlay.get(move[0])] as const)) {
      overlay.set(from, null);
      overlay.set(moved, node);
    }
    return {};
  }
}
