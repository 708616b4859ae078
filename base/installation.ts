import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** rho's own folder. This file runs from `base/` in tests and from `dist/` when built, one level down in both. */
export const INSTALLATION: string = dirname(import.meta.dirname);

export const builtFile = (name: string): string => join(INSTALLATION, "dist", name);

export const rhoVersion = (): string => JSON.parse(readFileSync(join(INSTALLATION, "package.json"), "utf8")).version;

let identity: string | undefined;

/** Tells one rho from another: its version, and a hash of the sources that it was built from. */
export function thisRho(): string {
  identity ??= `${rhoVersion()}+${readFileSync(builtFile("sources.hash"), "utf8").slice(0, 12)}`;
  return identity;
}

/** The real folder of a package, as seen from the folder `from`. */
export function packageFolder(name: string, from: string = INSTALLATION): string {
  const places = createRequire(join(from, "package.json")).resolve.paths(name) ?? [];
  const found = places.map((place) => join(place, name)).find((folder) => existsSync(folder));
  if (!found) throw new Error(`The package ${name} is missing from rho's installation. Install rho again.`);
  return realpathSync(found);
}
