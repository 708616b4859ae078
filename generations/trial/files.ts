import { accessSync, constants } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { denied, errorCode } from "../../base/errors.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { byName } from "../../base/text.ts";
import type { Answer } from "../../sandbox/effects/effects.ts";
import { fault, fileFailure, fileTooLarge, requireFolderIfSlashed } from "../../sandbox/effects/files/disk.ts";
import {
  type Entry,
  forEachPaced,
  notRecursive,
  type Of,
  requireChangeable,
  requireMovable,
} from "../../sandbox/effects/files/folders.ts";
import { newNode, type Overlay } from "../../sandbox/effects/files/overlay.ts";
import type { FileRules } from "../../sandbox/effects/files/rules.ts";
import type { FileEffect, FileEntry } from "../../sandbox/effects/requests.ts";
import { MAX } from "../../sandbox/limits.ts";
import type { Payload } from "../../sandbox/protocol.ts";

/** File effects on the project as an overlay shows it. They are judged, and they fail, as those on the disk do. */
export class OverlaidFiles {
  readonly #rules: FileRules;
  readonly #overlay: Overlay;

  constructor(rules: FileRules, overlay: Overlay) {
    this.#rules = rules;
    this.#overlay = overlay;
  }

  async perform(effect: FileEffect, payload: Payload = "", signal?: AbortSignal): Promise<Answer> {
    try {
      return await this.#dispatch(effect, payload, signal);
    } catch (error) {
      throw fileFailure(error, effect);
    }
  }

  #dispatch(effect: FileEffect, payload: Payload, signal: AbortSignal | undefined): Answer | Promise<Answer> {
    if (effect.path === "") throw fault("ENOENT");
    requireFolderIfSlashed(this.#rules, effect, (real) => this.#isNoFolder(real));
    if (effect.op === "fs.read") return this.#read(effect);
    if (effect.op === "fs.write") return this.#write(effect, Buffer.from(payload));
    if (effect.op === "fs.list") return this.#list(effect, signal);
    if (effect.op === "fs.mkdir") return this.#mkdir(effect);
    if (effect.op === "fs.remove") return this.#remove(effect, signal);
    if (effect.op === "fs.rename") return this.#rename(effect);
    const real = this.#locateVisible(effect.path, effect.op === "fs.realpath" || effect.follow);
    const { stat } = this.#overlay.get(real);
    return { value: effect.op === "fs.stat" ? stat : real };
  }

  /** A link that the run has removed or replaced is no longer followed. */
  locate(given: string, follow: boolean): string {
    const onDisk = this.#rules.locate(given, { follow });
    const absolute = resolve(this.#rules.disk, given);
    if (onDisk === absolute) return onDisk;
    return absolute.split(sep).reduce((folder, step, index, steps) => {
      const entry = join(folder, step);
      return this.#overlay.covers(entry) || (!follow && index === steps.length - 1) ? entry : realPath(entry);
    }, sep as string);
  }

  #isFolder(real: string): boolean {
    return this.#overlay.kindOf(real) === "directory";
  }

  /** Something is there, and it is not a folder. */
  #isNoFolder(real: string): boolean {
    return (this.#overlay.kindOf(real) ?? "directory") !== "directory";
  }

  #locateVisible(given: string, follow: boolean): string {
    const [rules, real] = [this.#rules, this.locate(given, follow)];
    if (rules.may("read", real)) return real;
    const onTheWay = rules.leadsTo("read", real) || rules.leadsTo("write", real);
    if (onTheWay && !this.#isNoFolder(real)) return real;
    throw rules.refusal("read", real, given);
  }

  #locateChangeable(given: string): Entry {
    const real = this.locate(given, false);
    requireChangeable(this.#rules, { real, kind: "directory" }, given);
    const entry = { real, kind: this.#overlay.get(real).stat.kind };
    requireChangeable(this.#rules, entry, given);
    return entry;
  }

  async #read({ path, text }: Of<"fs.read">): Promise<Answer> {
    const [rules, real] = [this.#rules, this.locate(path, true)];
    if (!rules.may("read", real) && !(rules.leadsTo("read", real) && this.#isFolder(real))) {
      throw rules.refusal("read", real, path);
    }
    const file = this.#overlay.get(real);
    if (file.stat.kind === "directory") throw fault("EISDIR");
    const bytes = await this.#overlay.read(file, path);
    return { payload: text ? bytes.toString() : bytes };
  }

  /** So that a folder which can't be changed is an error now, as on the disk, and not when the overlay is written. */
  #requireRoomFor(real: string): void {
    if (!this.#overlay.covers(dirname(real))) accessSync(dirname(real), constants.W_OK);
  }

  async #write({ path, append, exclusive }: Of<"fs.write">, content: Buffer): Promise<Answer> {
    const [overlay, real] = [this.#overlay, this.locate(path, true)];
    this.#rules.require("write", real, path);
    overlay.requireFolder(dirname(real));
    const old = overlay.kindOf(real) ? overlay.get(real) : undefined;
    if (old && exclusive) throw fault("EEXIST");
    if (old?.stat.kind === "directory") throw fault("EISDIR");
    if (old && append && old.stat.kind !== "file") throw denied(`${path} is not a regular file.`);
    if (old?.base) accessSync(old.base, constants.W_OK);
    if (!old || !append) this.#requireRoomFor(real);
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

  async #list({ path }: Of<"fs.list">, signal: AbortSignal | undefined): Promise<Answer> {
    const [rules, real] = [this.#rules, this.#locateVisible(path, true)];
    const shown: FileEntry[] = [];
    await forEachPaced(this.#overlay.entries(real), signal, (entry) => {
      const target = entry.kind === "symlink" ? realPath(join(real, entry.name)) : join(real, entry.name);
      const isOnTheWay = (): boolean =>
        entry.kind !== "file" && this.#isFolder(target) && rules.leadsTo("read", target);
      if (rules.may("read", target) || isOnTheWay()) shown.push(entry);
    });
    return { value: shown.sort((a, b) => byName(a.name, b.name)) };
  }

  /** Returns the first folder that it made. */
  #makeFolder(real: string, recursive: boolean): string | undefined {
    const overlay = this.#overlay;
    const first = recursive && !overlay.kindOf(dirname(real)) ? this.#makeFolder(dirname(real), true) : undefined;
    overlay.requireFolder(dirname(real));
    if (recursive && this.#isFolder(real)) return first;
    if (overlay.kindOf(real)) throw fault("EEXIST");
    this.#requireRoomFor(real);
    overlay.set(real, newNode("directory"));
    return first ?? real;
  }

  #mkdir({ path, recursive }: Of<"fs.mkdir">): Answer {
    const real = this.locate(path, true);
    if (!this.#rules.leadsTo("write", real)) throw this.#rules.refusal("write", real, path);
    const first = this.#makeFolder(real, recursive);
    return { value: (recursive && first) || null };
  }

  async #remove({ path, as, recursive, force }: Of<"fs.remove">, signal: AbortSignal | undefined): Promise<Answer> {
    const overlay = this.#overlay;
    try {
      const top = this.#locateChangeable(path);
      if (as === "unlink" && top.kind === "directory") throw fault(process.platform === "linux" ? "EISDIR" : "EPERM");
      if (as === "rmdir" && !recursive && !overlay.isEmpty(top.real)) throw fault("ENOTEMPTY");
      if (as === "rm" && !recursive && top.kind === "directory") throw notRecursive(path);
      const judged: string[] = [];
      await forEachPaced(overlay.walk(top), signal, (entry) => {
        requireChangeable(this.#rules, entry, join(path, relative(top.real, entry.real)));
        this.#requireRoomFor(entry.real);
        judged.push(entry.real);
      });
      for (const real of judged) overlay.set(real, null);
    } catch (error) {
      if (!force || errorCode(error) !== "ENOENT") throw error;
    }
    return {};
  }

  #rename(effect: Of<"fs.rename">): Answer {
    const overlay = this.#overlay;
    const [top, target] = [this.#locateChangeable(effect.path), this.locate(effect.to, false)];
    requireMovable(this.#rules, effect, { top, target }, overlay.walk(top));
    overlay.requireFolder(dirname(target));
    if (target === top.real) return {};
    if (isWithin(top.real, target)) throw fault("EINVAL");
    if (isWithin(target, top.real)) throw fault("ENOTEMPTY");
    if (top.kind !== "directory" && this.#isFolder(target)) throw fault("EISDIR");
    if (top.kind === "directory" && overlay.kindOf(target) && !overlay.isEmpty(target)) throw fault("ENOTEMPTY");
    for (const real of [top.real, target]) this.#requireRoomFor(real);
    const moved = [...overlay.walk(top)].map(({ real }) => ({ real, node: overlay.get(real) }));
    for (const { real, node } of moved) {
      overlay.set(real, null);
      overlay.set(join(target, relative(top.real, real)), node);
    }
    return {};
  }
}
