import { hash } from "node:crypto";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import semver from "semver";
import { writeAtomically } from "../../../base/atomic-write.ts";
import { errorCode } from "../../../base/errors.ts";
import { isObject } from "../../../base/json.ts";
import { cacheDir } from "../../../bin/locate.js";
import type { Package } from "../../build.ts";
import { CompileError } from "../problem.ts";
import type { Download, Registry } from "./registry.ts";

// The cache holds tarballs, named by their hash, and the registry's answer for each range that was asked. Each is one
// file, written whole, so processes need no lock and a killed one leaves nothing that another would use.

export type Release = Package & Download;

const integrityOf = (tarball: Buffer): string => `sha512-${hash("sha512", tarball, "base64")}`;

export class PackageCache {
  readonly #folder: string;
  readonly #registry: Registry;

  constructor(env: NodeJS.ProcessEnv, registry: Registry) {
    this.#folder = join(cacheDir(env), "packages");
    this.#registry = registry;
  }

  /** Asks the registry only for a range that it has never answered. */
  async get(name: string, range: string): Promise<Release> {
    const kept = await this.#read(name, range).catch(() => undefined); // Absent or damaged.
    if (kept) return kept;
    const download = await this.#registry.download(name, range);
    const release = { ...download, name, integrity: integrityOf(download.tarball) };
    await this.#write(release, range).catch((error: unknown) => {
      const problem = `Could not write to ${this.#folder} (${errorCode(error)}).`;
      throw new CompileError({ code: "install_failed", message: `${problem} Set RHO_CACHE to a folder with room.` });
    });
    return release;
  }

  #answerFile(name: string, range: string): string {
    return join(this.#folder, `${hash("sha256", JSON.stringify([this.#registry.urlFor(name), name, range]))}.json`);
  }

  #tarballFile(integrity: string): string {
    return join(this.#folder, `${hash("sha256", integrity)}.tgz`);
  }

  async #read(name: string, range: string): Promise<Release | undefined> {
    const { version, integrity, manifest } = JSON.parse(await readFile(this.#answerFile(name, range), "utf8"));
    const tarball = await readFile(this.#tarballFile(integrity));
    const isWhole = semver.valid(version) && isObject(manifest) && integrityOf(tarball) === integrity;
    return isWhole ? { name, version, integrity, manifest, tarball } : undefined;
  }

  async #write({ name, version, integrity, manifest, tarball }: Release, range: string): Promise<void> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    await writeAtomically(this.#tarballFile(integrity), tarball);
    // Also under its exact version, which is what a later proposal that pins it will ask for.
    for (const asked of new Set([version, range])) {
      await writeAtomically(this.#answerFile(name, asked), JSON.stringify({ version, integrity, manifest }));
    }
  }
}
