import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** rho's own folder. This file runs from `base/` in tests and from `dist/` when built, one level down in both. */
export const INSTALLATION: string = dirname(import.meta.dirname);

export const builtFile = (name: string): string => join(INSTALLATION, "dist", name);

export const rhoVersion = (): string => JSON.parse(readFileSync(join(INSTALLATION, "package.json"), "utf8")).version;

let identity: string | undefined;

/** Identifies this build of rho by its version and a hash of its sources. */
export function rhoBuildId(): string {
  identity ??= `${rhoVersion()}+${readFileSync(builtFile("sources.hash"), "utf8").slice(0, 12)}`;
  return identity;
}

/** Finds an npm package as Node would from the folder `from`, and returns its folder with links resolved. */
export function packageFolder(name: string, from: string = INSTALLATION): string {
  const searched = createRequire(join(from, "package.json")).resolve.paths(name) ?? [];
  const found = searched.map((parent) => join(parent, name)).find((folder) => existsSync(folder));
  if (!found) throw new Error(`The package ${name} is missing from rho's installation. Install rho again.`);
  return realpathSync(found);
}
