import { randomBytes } from "node:crypto";
import { chmodSync, lstatSync, readdirSync, readlinkSync, renameSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { errorCode, RhoError } from "../../base/errors.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { Rules } from "./job.ts";
import type { Holds } from "./mount-points.ts";

/** Gone meanwhile, or so deep that no absolute path leads there. */
const UNREACHABLE = new Set<string | undefined>(["ENOENT", "ENOTDIR", "ENAMETOOLONG"]);

// Paths are bytes here: a name that is not UTF-8 must not hide what lies under it.
const keyOf = (path: Buffer): string => path.toString("latin1");
const folderOf = (path: Buffer): Buffer => path.subarray(0, path.lastIndexOf("/"));
const entryAt = (path: Buffer) => lstatSync(path, { throwIfNoEntry: false });
const targetOf = (path: Buffer): string | undefined =>
  entryAt(path)?.isSymbolicLink() ? readlinkSync(path) : undefined;
const openUp = (folder: Buffer): void => chmodSync(folder, lstatSync(folder).mode | 0o700);

/**
 * Keeps a program from writing protected paths inside its writable folders. A mount covers those that exist, and
 * those that may come to be in a known place. No mount can forbid a name at every depth, or pin a link, so `restore`
 * puts those right once the program has ended.
 */
export class ProtectedPaths {
  /** What to mount read-only. */
  readonly paths: string[];
  readonly #rules: Rules;
  readonly #names: Set<string>;
  readonly #before = new Map<string, { path: Buffer; target?: string }>();

  constructor(rules: Rules, holds: Holds) {
    const { root, writable, readOnly, hidden, protectedNames } = rules;
    this.#rules = rules;
    this.#names = new Set(protectedNames.map((name) => name.toLowerCase()));
    const known = [...readOnly, ...hidden, ...protectedNames.map((name) => realPath(join(root, name)))];
    const outermost = known.filter((path) => !known.some((other) => other !== path && isWithin(other, path)));
    for (const path of outermost) if (writable.some((folder) => isWithin(folder, path))) holds.hold(path);
    const remember = (path: Buffer): void => void this.#before.set(keyOf(path), { path, target: targetOf(path) });
    // A folder that can't be listed may hold anything.
    for (const folder of writable) this.#walk(Buffer.from(folder), remember, remember);
    this.paths = [...new Set([...outermost, ...[...this.#before.values()].map(({ path }) => path.toString())])];
  }

  /** Call it when nothing of the program runs any more. Throws if the program made or replaced a protected path. */
  restore(): void {
    const changed: string[] = [];
    const shown = (path: Buffer): string => relative(this.#rules.root, path.toString());
    // Renamed and not removed: a person may have made it while the program ran.
    const setAside = (path: Buffer): void => {
      const aside = Buffer.concat([path, Buffer.from(`.denied-${randomBytes(3).toString("hex")}`)]);
      openUp(folderOf(path));
      renameSync(path, aside);
      changed.push(`${shown(path)} (now ${shown(aside)})`);
    };
    // One path that can't be put right must not keep the others from it.
    const carryingOn = (step: (path: Buffer) => void) => (path: Buffer) => {
      try {
        step(path);
      } catch (error) {
        changed.push(`${shown(path)} (left as it is: ${errorCode(error)})`);
      }
    };
    const onFound = carryingOn((path) => {
      const before = this.#before.get(keyOf(path));
      if (!before || before.target !== targetOf(path)) setAside(path);
    });
    const onClosed = carryingOn((folder) => {
      if (this.#before.has(keyOf(folder))) return;
      openUp(folder);
      this.#walk(folder, onFound, onClosed);
    });
    const relink = carryingOn((path) => {
      const target = this.#before.get(keyOf(path))?.target;
      if (target === undefined || entryAt(path)) return;
      // If the folder itself has become a link, the new one would land wherever that leads.
      const folder = folderOf(path).toString();
      if (realPath(folder) === folder) symlinkSync(target, path);
      changed.push(`the link ${shown(path)}`);
    });
    for (const folder of this.#rules.writable) this.#walk(Buffer.from(folder), onFound, onClosed);
    for (const { path } of this.#before.values()) relink(path);
    if (changed.length === 0) return;
    throw new RhoError("denied", {
      problem: `The program wrote ${changed.slice(0, 5).join(", ")}${changed.length > 5 ? " and more" : ""}.`,
      remedy: `rho protects ${this.#rules.protectedNames.join(", ")} at any depth, and no permission covers them.`,
    });
  }

  #walk(folder: Buffer, onFound: (path: Buffer) => void, onClosed: (folder: Buffer) => void): void {
    const { readOnly, hidden } = this.#rules;
    if (this.#names.size === 0 || [...readOnly, ...hidden].includes(folder.toString())) return;
    const list = () => {
      try {
        // Through ".", which also needs the right to enter the folder.
        return readdirSync(Buffer.concat([folder, Buffer.from("/.")]), { withFileTypes: true, encoding: "buffer" });
      } catch (error) {
        if (errorCode(error) === "EACCES") onClosed(folder);
        else if (!UNREACHABLE.has(errorCode(error))) throw error;
        return [];
      }
    };
    for (const entry of list()) {
      const path = Buffer.concat([folder, Buffer.from("/"), entry.name]);
      if (this.#names.has(entry.name.toString().normalize("NFC").toLowerCase())) onFound(path);
      else if (entry.isDirectory()) this.#walk(path, onFound, onClosed);
    }
  }
}
