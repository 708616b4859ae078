// Finds the tsconfig.json that governs a file of the project, for its `paths` and for how its code is compiled.
import { dirname, join, relative, resolve } from "node:path";
import type { TsConfigResult } from "get-tsconfig";
import { errorMessage } from "../../../base/errors.ts";
import { loadGetTsconfig } from "../../../base/load-packages.cjs";
import { type ProjectDisk, Refusal } from "./disk.ts";

/** The options that change what a file's code does. esbuild knows each of them. */
const MEANINGFUL_OPTIONS = [
  "experimentalDecorators",
  "target",
  "useDefineForClassFields",
  "jsx",
  "jsxFactory",
  "jsxFragmentFactory",
  "jsxImportSource",
] as const;

export interface Tsconfig {
  /** Lists the paths that a specifier may stand for. */
  expandAlias(specifier: string): string[];
  compilerOptions: Record<string, unknown>;
}

/** get-tsconfig looks in its cache before it reads a file. This cache has every file, so each read is noted. */
class ReadsFromDisk extends Map<string, string> {
  readonly #disk: ProjectDisk;

  constructor(disk: ProjectDisk) {
    super();
    this.#disk = disk;
  }

  override get(key: string): string | undefined {
    const [, action, path = ""] = /^(readFileSync|existsSync):(.*?)(:utf8)?$/s.exec(key) ?? [];
    if (action === "existsSync") this.#disk.stat(path);
    return action === "readFileSync" ? this.#disk.read(path) : super.get(key);
  }
}

interface Parsed extends Tsconfig {
  result: TsConfigResult;
  includes(file: string): unknown;
}

export class Tsconfigs {
  readonly #disk: ProjectDisk;
  readonly #parsed = new Map<string, Parsed>();

  constructor(disk: ProjectDisk) {
    this.#disk = disk;
  }

  /**
   * Gives the nearest configuration above `file`, or the one among its references that includes the file. If none
   * does, as for a plugin, it gives them all.
   */
  find(file: string): Tsconfig[] {
    const nearest = this.#disk
      .listAncestors(dirname(file))
      .values()
      .flatMap((folder) => [join(folder, "tsconfig.json"), join(folder, "jsconfig.json")])
      .find((path) => this.#disk.findFile(path));
    if (!nearest) return [];
    const own = this.#parse(nearest);
    if (own.includes(file)) return [own];
    const referenced = [own.result.config.references ?? []].flat().flatMap(({ path }) => {
      const named = resolve(dirname(nearest), String(path));
      return [named, join(named, "tsconfig.json")].find((candidate) => this.#disk.findFile(candidate)) ?? [];
    });
    const including = referenced.find((path) => this.#parse(path).includes(file));
    return including ? [this.#parse(including)] : [own, ...referenced.map((path) => this.#parse(path))];
  }

  #parse(path: string): Parsed {
    const known = this.#parsed.get(path);
    if (known) return known;
    const { parseTsconfig, createPathsMatcher, createFilesMatcher } = loadGetTsconfig();
    try {
      const result = { path, config: parseTsconfig(path, new ReadsFromDisk(this.#disk)) };
      const options = result.config.compilerOptions ?? {};
      const parsed: Parsed = {
        result,
        includes: createFilesMatcher(result, true),
        expandAlias: createPathsMatcher(result) ?? (() => []),
        compilerOptions: Object.fromEntries(
          MEANINGFUL_OPTIONS.filter((name) => options[name] !== undefined).map((name) => [name, options[name]]),
        ),
      };
      this.#parsed.set(path, parsed);
      return parsed;
    } catch (error) {
      const name = relative(this.#disk.bounds.root, path);
      const cause = errorMessage(error).replace(/\.?$/, ".");
      throw new Refusal(`depends on ${name}, which can't be used: ${cause} Fix it, or install the project's packages.`);
    }
  }
}
