import { hash } from "node:crypto";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import semver from "semver";
import { writeAtomically } from "../../../base/atomic-write.ts";
import { errorCode } from "../../../base/errors.ts";
import { isObject } from "../../../base/json.ts";
import { cacheDir } from "../../../bin/locate.js";
import type { Package } from "../../build.ts";
import { compileError } from "../problem.ts";
import type { Download, Registry } from "./registry.ts";

// The cache holds tarballs, named by their hash, and the version that the registry gave for each range. Every file is
// written atomically, so processes need no lock, and a killed one leaves no partial file that another would use.

export type Release = Package & Download;

const computeIntegrity = (tarball: Buffer): string => `sha512-${hash("sha512", tarball, "base64")}`;

export class PackageCache {
  readonly #folder: string;
  readonly #registry: Registry;

  constructor(env: NodeJS.ProcessEnv, registry: Registry) {
    this.#folder = join(cacheDir(env), "packages");
    this.#registry = registry;
  }

  /** Contacts the registry only if this name and range are not in the cache. */
  async get(name: string, range: string): Promise<Release> {
    const cached = await this.#read(name, range).catch(() => undefined); // Absent or damaged.
    if (cached) return cached;
    const download = await this.#registry.download(name, range);
    const release = { ...download, name, integrity: computeIntegrity(download.tarball) };
    await this.#write(release, range).catch((error: unknown) => {
      const problem = `Could not write to ${this.#folder} (${errorCode(error)}).`;
      throw compileError("install_failed", `${problem} Set RHO_CACHE to a folder with room.`);
    });
    return release;
  }

  #metadataFile(name: string, range: string): string {
    return join(this.#folder, `${hash("sha256", JSON.stringify([this.#registry.pickUrl(name), name, range]))}.json`);
  }

  #tarballFile(integrity: string): string {
    return join(this.#folder, `${hash("sha256", integrity)}.tgz`);
  }

  async #read(name: string, range: string): Promise<Release | undefined> {
    const { version, integrity, manifest } = JSON.parse(await readFile(this.#metadataFile(name, range), "utf8"));
    const tarball = await readFile(this.#tarballFile(integrity));
    const isIntact = semver.valid(version) && isObject(manifest) && computeIntegrity(tarball) === integrity;
    return isIntact ? { name, version, integrity, manifest, tarball } : undefined;
  }

  async #write({ name, version, integrity, manifest, tarball }: Release, range: string): Promise<void> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    await writeAtomically(this.#tarballFile(integrity), tarball);
    // The release is also stored under its exact version, which a later proposal will ask for once it is pinned.
    for (const asked of new Set([version, range])) {
      await writeAtomically(this.#metadataFile(name, asked), JSON.stringify({ version, integrity, manifest }));
    }
  }
}
