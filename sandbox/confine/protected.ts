import { randomBytes } from "node:crypto";
import { chmodSync, lstatSync, readdirSync, readlinkSync, renameSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { errorCode, RhoError } from "../../base/errors.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { Rules } from "./job.ts";
import type { MountPoints } from "./mount-points.ts";

/** The errors for a folder that has disappeared, or is so deep that no absolute path leads there. */
const UNREACHABLE = new Set<string | undefined>(["ENOENT", "ENOTDIR", "ENAMETOOLONG"]);

// Paths are Buffers here: as a string, a name that is not UTF-8 couldn't be opened, and its contents would be missed.
const toKey = (path: Buffer): string => path.toString("latin1");
const parentFolder = (path: Buffer): Buffer => path.subarray(0, path.lastIndexOf("/"));
const entryAt = (path: Buffer) => lstatSync(path, { throwIfNoEntry: false });
const readLinkTarget = (path: Buffer): string | undefined =>
  entryAt(path)?.isSymbolicLink() ? readlinkSync(path) : undefined;
const makeAccessible = (folder: Buffer): void => chmodSync(folder, lstatSync(folder).mode | 0o700);

/**
 * Keeps a program from writing protected paths inside its writable folders. Read-only mounts cover the paths that
 * exist, and missing ones whose location is known. No mount can forbid a name at every depth or fix a link in place, so
 * `restore` undoes such changes once the program has ended.
 */
export class ProtectedPaths {
  /** The paths to mount read-only. */
  readonly paths: string[];
  readonly #rules: Rules;
  readonly #names: Set<string>;
  readonly #before = new Map<string, { path: Buffer; target?: string }>();

  constructor(rules: Rules, mountPoints: MountPoints) {
    const { root, writable, readOnly, hidden, protectedNames } = rules;
    this.#rules = rules;
    this.#names = new Set(protectedNames.map((name) => name.toLowerCase()));
    const known = [...readOnly, ...hidden, ...protectedNames.map((name) => realPath(join(root, name)))];
    const outermost = known.filter((path) => !known.some((other) => other !== path && isWithin(other, path)));
    for (const path of outermost) if (writable.some((folder) => isWithin(folder, path))) mountPoints.hold(path);
    const remember = (path: Buffer): void => void this.#before.set(toKey(path), { path, target: readLinkTarget(path) });
    // A folder that can't be listed is made read-only too, since it may hold a protected name.
    for (const folder of writable) this.#walk(Buffer.from(folder), remember, remember);
    this.paths = [...new Set([...outermost, ...[...this.#before.values()].map(({ path }) => path.toString())])];
  }

  /** Call this once all the program's processes have ended. Throws if the program made or replaced a protected path. */
  restore(): void {
    const changed: string[] = [];
    const display = (path: Buffer): string => relative(this.#rules.root, path.toString());
    // The path is renamed, not removed, because a person may have made it while the program ran.
    const setAside = (path: Buffer): void => {
      const aside = Buffer.concat([path, Buffer.from(`.denied-${randomBytes(3).toString("hex")}`)]);
      makeAccessible(parentFolder(path));
      renameSync(path, aside);
      changed.push(`${display(path)} (now ${display(aside)})`);
    };
    // A failure to restore one path must not stop the others from being restored.
    const reportingErrors = (step: (path: Buffer) => void) => (path: Buffer) => {
      try {
        step(path);
      } catch (error) {
        changed.push(`${display(path)} (left as it is: ${errorCode(error)})`);
      }
    };
    const onFound = reportingErrors((path) => {
      const before = this.#before.get(toKey(path));
      if (!before || before.target !== readLinkTarget(path)) setAside(path);
    });
    const onUnreadable = reportingErrors((folder) => {
      if (this.#before.has(toKey(folder))) return;
      makeAccessible(folder);
      this.#walk(folder, onFound, onUnreadable);
    });
    const relink = reportingErrors((path) => {
      const target = this.#before.get(toKey(path))?.target;
      if (target === undefined || entryAt(path)) return;
      // The link is not recreated if its folder has become a link, which could lead outside the project.
      const folder = parentFolder(path).toString();
      if (realPath(folder) === folder) symlinkSync(target, path);
      changed.push(`the link ${display(path)}`);
    });
    for (const folder of this.#rules.writable) this.#walk(Buffer.from(folder), onFound, onUnreadable);
    for (const { path } of this.#before.values()) relink(path);
    if (changed.length === 0) return;
    throw new RhoError("denied", {
      problem: `The program wrote ${changed.slice(0, 5).join(", ")}${changed.length > 5 ? " and more" : ""}.`,
      remedy: `rho protects ${this.#rules.protectedNames.join(", ")} at any depth, and no permission covers them.`,
    });
  }

  #walk(folder: Buffer, onFound: (path: Buffer) => void, onUnreadable: (folder: Buffer) => void): void {
    const { readOnly, hidden } = this.#rules;
    if (this.#names.size === 0 || [...readOnly, ...hidden].includes(folder.toString())) return;
    const list = () => {
      try {
        // Listing "FOLDER/." also fails if the folder can be read but not entered.
        return readdirSync(Buffer.concat([folder, Buffer.from("/.")]), { withFileTypes: true, encoding: "buffer" });
      } catch (error) {
        if (errorCode(error) === "EACCES") onUnreadable(folder);
        else if (!UNREACHABLE.has(errorCode(error))) throw error;
        return [];
      }
    };
    for (const entry of list()) {
      const path = Buffer.concat([folder, Buffer.from("/"), entry.name]);
      if (this.#names.has(entry.name.toString().normalize("NFC").toLowerCase())) onFound(path);
      else if (entry.isDirectory()) this.#walk(path, onFound, onUnreadable);
    }
  }
}
