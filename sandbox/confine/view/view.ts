// A plugin's program sees the project through an overlay. It can write anywhere, as tools expect to for their caches,
// but what it writes goes to a scratch folder. settle.ts then decides what becomes of that.
import { existsSync, mkdirSync, mkdtempSync, openSync, statfsSync } from "node:fs";
import { basename, join } from "node:path";
import { orUndefined } from "../../../base/fallback.ts";
import { isFolder, removeTree, tryListFolder } from "../../../base/files.ts";
import { isWithin, realPath } from "../../../base/paths.ts";
import { compileGlob } from "../../effects/files/globs.ts";
import type { Rules, ViewRules } from "../job.ts";
import type { MountPoints } from "../mount-points.ts";
import type { Cover } from "../mounts.ts";
import type { Overlay } from "../outer.ts";
import { type Change, type Layers, listChanges } from "./diff.ts";

const OVERLAY_FS = 0x794c7630;
/** Without an overlay, these folders of a `node_modules` are still writable. */
const USUAL_CACHES = [".cache", ".tmp", ".vite", ".vite-temp"];
/** SQLite opens a database for writing even to query it, which would copy all of it into the overlay. */
const DATABASE = /\.(db|sqlite3?)(-wal|-shm)?$/;
const NOT_SEARCHED = /^(node_modules|site-packages|__pycache__|\..*cache.*)$/;
const MAX_READ_ONLY = 200;

/** Finds the repositories and databases under `folder`. They stay read-only, so that a write fails at once. */
function* findDelicate(folder: string, skipped: string[]): Generator<string> {
  for (const entry of tryListFolder(folder)) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() ? entry.name === ".git" : entry.isFile() && DATABASE.test(entry.name)) yield path;
    else if (entry.isDirectory() && !NOT_SEARCHED.test(entry.name) && !skipped.includes(path))
      yield* findDelicate(path, skipped);
  }
}

/** An overlay's own folders can't lie in another overlay, as a container's /tmp does, or in the folder that it shows. */
const canHoldOverlay = (folder: string, root: string): boolean =>
  !isWithin(root, folder) && orUndefined(() => statfsSync(folder).type !== OVERLAY_FS) === true;

export class View implements Disposable {
  /** Holds all that the program writes in its view. */
  readonly store: string;
  readonly overlays: Overlay[];
  readonly #rules: Rules;
  readonly #view: ViewRules;
  readonly #layers: Layers[] = [];

  /** `guarded` lists the paths that are mounted read-only inside writable folders. */
  constructor(rules: Rules, view: ViewRules, guarded: string[], scratch: string) {
    const { root, writable } = rules;
    this.#rules = rules;
    this.#view = view;
    const parent = [scratch, "/dev/shm"].find((folder) => canHoldOverlay(folder, root)) ?? scratch;
    this.store = mkdtempSync(join(parent, "rho-view-"));
    const modules = guarded.filter((path) => basename(path) === "node_modules" && realPath(path) === path);
    this.overlays = [...(writable.includes(root) ? [] : [root]), ...modules.filter(isFolder)].map((real, index) => {
      const folder = join(this.store, String(index));
      for (const name of ["lower", "upper", "work", "merged"]) mkdirSync(join(folder, name), { recursive: true });
      return { real, folder };
    });
  }

  #listReadOnly(): string[] {
    const { root, writable, hidden } = this.#rules;
    const globs = this.#view.write.map(compileGlob);
    const isGrantedDatabase = (path: string): boolean =>
      DATABASE.test(path) && globs.some((glob) => glob.match(path.slice(root.length + 1).replace(/-(wal|shm)$/, "")));
    const delicate = findDelicate(root, [...writable, ...hidden]).filter((path) => !isGrantedDatabase(path));
    const listed = this.#view.protectedPaths.filter((path) => isWithin(root, path) && existsSync(path));
    return [...new Set([...listed, ...delicate.take(MAX_READ_ONLY)])];
  }

  /** The mounts that show the overlays to the program. */
  listCovers(): Cover[] {
    return this.overlays.map(({ real, folder }) => ({
      source: join(folder, "merged"),
      place: real,
      readOnly: real === this.#rules.root ? this.#listReadOnly() : [],
    }));
  }

  /** The mounts for a machine that has no overlays. The project is then read-only, but for the usual caches. */
  listCacheCovers(cwd: string, mountPoints: MountPoints): Cover[] {
    const { root } = this.#rules;
    const modules = [...new Set([root, cwd])]
      .map((folder) => join(folder, "node_modules"))
      .filter((path) => isWithin(root, path) && isFolder(path));
    const places = modules.flatMap((folder) => USUAL_CACHES.map((name) => join(folder, name)));
    return places.flatMap((place) => {
      if (realPath(place) === place) orUndefined(() => mountPoints.hold(place));
      const isUsable = realPath(place) === place && isFolder(place);
      return isUsable ? [{ source: mkdtempSync(join(this.store, "cache-")), place }] : [];
    });
  }

  /** Opens the overlays that process `pid` has mounted. They then stay readable after their namespace has ended. */
  attach(pid: number): void {
    for (const { real, folder } of this.overlays) {
      const fd = openSync(`/proc/${pid}/root${folder}/merged`, "r");
      this.#layers.push({ real, upper: join(folder, "upper"), merged: `/proc/self/fd/${fd}` });
    }
  }

  listChanges(): Change[] {
    return listChanges(this.#layers);
  }

  [Symbol.dispose](): void {
    removeTree(this.store);
  }
}
