import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import Config from "@npmcli/config";
import npm from "@npmcli/config/lib/definitions/index.js";
import pickManifest from "npm-pick-manifest";
import request from "npm-registry-fetch";
import semver from "semver";
import ssri from "ssri";
import { formatBytes } from "../../../base/bytes.ts";
import { errorCode } from "../../../base/errors.ts";
import { isObject } from "../../../base/json.ts";
import { findProgram } from "../../../base/paths.ts";
import { CompileError, compileError } from "../problem.ts";
import { MAX_PACKAGES, overLimit } from "./limits.ts";

// Downloads from the user's npm registry with npm's own libraries. The `npm` command is never run, because it follows
// git and URL dependencies before rho could refuse them.

/**
 * The npm settings that rho uses: where the registry is, how to reach it, and how new a version may be. The rest are
 * dropped, because npm writes some of them to `process.env`.
 */
const SETTINGS_USED =
  /^\/\/|(^|:)registry$|^(ca|cafile|cert|key|strict-ssl|(https-|no)?proxy|local-address|before|min-release-age|replace-registry-host)$/;

const ABBREVIATED = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*";

/** Boundary: project -> host. A project's .npmrc could pick the registry, so it is ignored, as is `npx`'s copy. */
async function loadUserSettings(env: NodeJS.ProcessEnv, project: string): Promise<Config["flat"]> {
  const isCopied = env.npm_config_local_prefix && existsSync(join(env.npm_config_local_prefix, ".npmrc"));
  // The machine's settings are beside the user's own Node and npm, which may not be the Node that runs rho.
  const real = (program: string): string => realpathSync(findProgram(program, env, project) ?? process.execPath);
  const config = new Config({
    ...npm,
    flatten(settings: object, flat: object): object {
      const used = Object.entries(settings).filter(([key]) => SETTINGS_USED.test(key));
      return npm.flatten(Object.fromEntries(used), flat);
    },
    env: Object.fromEntries(Object.entries(env).filter(([name]) => !(isCopied && name.startsWith("npm_config_")))),
    argv: ["node", "npm", "--global"],
    cwd: "/",
    execPath: real("node"),
    npmPath: dirname(dirname(real("npm"))),
  });
  await config.load();
  return config.flat;
}

const notFound = (problem: string): CompileError =>
  compileError("package_not_found", `${problem} Check the name and version.`);

export interface Download {
  version: string;
  manifest: Record<string, unknown>;
  tarball: Buffer;
}

export class Registry {
  readonly #settings: Config["flat"];
  readonly #signals: AbortSignal[];

  private constructor(settings: Config["flat"], signal: AbortSignal | undefined) {
    this.#signals = signal ? [signal] : [];
    this.#settings = settings;
  }

  static async load(env: NodeJS.ProcessEnv, project: string, signal?: AbortSignal): Promise<Registry> {
    return new Registry(await loadUserSettings(env, project), signal);
  }

  /** The URL of the registry that serves a package. It may hold a password, so never show it. */
  pickUrl(name: string): string {
    return request.pickRegistry(name, this.#settings).replace(/\/?$/, "/");
  }

  /** Downloads the version that npm would pick for `range`, and checks it against the registry's hash. */
  async download(name: string, range: string): Promise<Download> {
    // npm's `before` setting needs publication dates, which the abbreviated listing lacks.
    const accept = this.#settings.before ? "application/json" : ABBREVIATED;
    const listing = await this.#get(name, this.pickUrl(name) + name.replace("/", "%2f"), accept);
    const manifest = this.#pick(name, range, listing);
    const { tarball: url, integrity, shasum } = isObject(manifest.dist) ? manifest.dist : {};
    const tarball = await this.#get(name, this.#tarballUrl(name, String(url)), "*/*");
    const expected = typeof integrity === "string" ? integrity : ssri.fromHex(String(shasum), "sha1");
    const version = String(manifest.version);
    if (expected && ssri.checkData(tarball, expected)) return { version, manifest, tarball };
    const problem = `The download of ${name}@${version} doesn't match the hash that the registry gives for it.`;
    throw compileError("integrity_mismatch", `${problem} Try again, or use another version.`);
  }

  #pick(name: string, range: string, listing: Buffer): Record<string, unknown> {
    let latest: unknown;
    try {
      const packument = JSON.parse(listing.toString());
      latest = packument["dist-tags"]?.latest;
      const manifest = pickManifest(packument, range, { before: this.#settings.before });
      if (isObject(manifest) && semver.valid(String(manifest.version))) return manifest;
    } catch (error) {
      if (error instanceof SyntaxError) throw this.#installFailed(name, "its reply is not JSON");
    }
    const hint = semver.valid(String(latest)) ? ` The latest is ${latest}.` : "";
    throw notFound(`The registry has no version of ${name} that matches "${range}".${hint}`);
  }

  /** Applies npm's `replace-registry-host`: many mirrors list the public registry's URLs, but serve the same paths. */
  #tarballUrl(name: string, listed: string): string {
    const url = URL.parse(listed);
    if (!url || !/^https?:$/.test(url.protocol)) throw this.#installFailed(name, "it lists no tarball");
    const rule = this.#settings.replaceRegistryHost;
    const replaced = rule === "npmjs" ? new URL(npm.defaults.registry).hostname : rule;
    const registry = new URL(this.pickUrl(name));
    if (rule !== "always" && url.hostname !== replaced) return url.href;
    return new URL(url.pathname.startsWith(registry.pathname) ? url.pathname : `.${url.pathname}`, registry).href;
  }

  async #get(name: string, url: string, accept: string): Promise<Buffer> {
    try {
      const { body } = await request(url, {
        ...this.#settings,
        spec: name,
        headers: { accept },
        // npm's defaults would keep a proposal waiting for minutes on a registry that is down.
        retry: { retries: 1, minTimeout: 200 },
        timeout: 30_000,
        signal: AbortSignal.any([AbortSignal.timeout(MAX_PACKAGES.requestMs), ...this.#signals]),
      });
      const chunks: Buffer[] = [];
      let bytes = 0;
      for await (const chunk of body) {
        bytes += chunk.length;
        if (bytes > MAX_PACKAGES.downloadBytes)
          throw overLimit(`${formatBytes(MAX_PACKAGES.downloadBytes)} to download`);
        chunks.push(chunk);
      }
      return Buffer.concat(chunks);
    } catch (error) {
      if (error instanceof CompileError) throw error;
      throw errorCode(error) === "E404"
        ? notFound(`The registry has no package ${name}.`)
        : this.#installFailed(name, errorCode(error));
    }
  }

  /** Pass only an error's code as `why`, because its message quotes the URL. */
  #installFailed(name: string, why = "no answer"): CompileError {
    const problem = `Could not get ${name} from the registry at ${URL.parse(this.pickUrl(name))?.host} (${why}).`;
    return compileError("install_failed", `${problem} Check the network and ~/.npmrc, and try again.`);
  }
}
