// Follows a plugin's imports into the project, and adds the files that they reach to its sources.
import { isBuiltin } from "node:module";
import { join, relative } from "node:path";
import { formatBytes } from "../../../base/bytes.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { realPath } from "../../../base/paths.ts";
import type { Sources } from "../../build.ts";
import { parsePackageName } from "../../modules/paths.ts";
import { isImportable, MODULE_FILE } from "../file-types.ts";
import { MAX_IMPORTED, type ProjectDisk, Refusal, tooManyImports } from "./disk.ts";
import { findByPath, IMPORT_MAP, type ImportMap, isOwnSource, type Target } from "./import-map.ts";
import { ProjectResolver } from "./resolve.ts";
import { findSpecifiers, guessSpecifiers, type Specifier } from "./specifiers.ts";

/** Why imports could not be followed, by importing file and then by specifier. */
export type Refusals = Map<string, Map<string, string>>;

export interface Traced {
  sources: Sources;
  /** The same, and also the files that the project's code imports only for their types. */
  withTypes: Sources;
  refusals: Refusals;
}

interface Plugin {
  name: string;
  entry: string;
  /** Its own files. */
  sources: Sources;
}

/** Makes a test of whether an import in a plugin's own file needs nothing from the project. */
function createSelfContainedTest({ name, sources }: Plugin): (importer: string, specifier: string) => boolean {
  const listed: object = Object(orUndefined(() => JSON.parse(sources[`${name}/package.json`] ?? "{}").dependencies));
  return (importer, specifier) =>
    specifier === "rho:plugin" ||
    isBuiltin(specifier) ||
    Object.hasOwn(listed, parsePackageName(specifier)) ||
    findByPath(sources, importer, specifier) !== undefined;
}

class Tracer {
  readonly #plugin: Plugin;
  readonly #folder: string;
  readonly #disk: ProjectDisk;
  readonly #resolver: ProjectResolver;
  readonly #isSelfContained: (importer: string, specifier: string) => boolean;
  /** Maps the real paths of the plugin's own files to their names. These differ if the plugin is a link. */
  readonly #ownNames: Map<string, string>;
  readonly #specifiers = new Map<string, Specifier[]>();

  constructor(plugin: Plugin, folder: string, disk: ProjectDisk) {
    this.#plugin = plugin;
    this.#folder = folder;
    this.#disk = disk;
    this.#resolver = new ProjectResolver(disk, folder);
    this.#isSelfContained = createSelfContainedTest(plugin);
    this.#ownNames = new Map(Object.keys(plugin.sources).map((file) => [realPath(join(folder, file)), file]));
  }

  trace(followsTypes: boolean): Pick<Traced, "sources" | "refusals"> {
    const { name, entry } = this.#plugin;
    const sources = { ...this.#plugin.sources };
    const refusals: Refusals = new Map();
    const found: [importer: string, specifier: string, target: Target][] = [];
    const compilerOptions: ImportMap["compilerOptions"] = {};
    const queue = new Set([entry]);
    let [bytes, imports] = [0, 0];
    for (const importer of queue) {
      if (!MODULE_FILE.test(importer)) continue;
      const isOwn = isOwnSource(name, importer);
      const real = realPath(join(this.#folder, importer));
      const options = isOwn ? {} : this.#findOptions(real);
      if (Object.keys(options).length > 0) compilerOptions[importer] = options;
      for (const { text, isTypeOnly } of this.#listSpecifiers(importer, sources[importer] ?? "", options)) {
        if (isBuiltin(text) || text === "rho:plugin" || (isTypeOnly && !isOwn && !followsTypes)) continue;
        if (++imports > MAX_IMPORTED.imports) throw tooManyImports();
        if (isOwn && this.#isSelfContained(importer, text)) {
          queue.add(findByPath(this.#plugin.sources, importer, text) ?? entry);
          continue;
        }
        // The type check has rho's own copy of TypeBox.
        if (isTypeOnly && parsePackageName(text) === "typebox") continue;
        try {
          const resolved = this.#resolver.resolve(real, text);
          if (typeof resolved === "object" && (isOwn || !isTypeOnly)) found.push([importer, text, resolved]);
          if (typeof resolved !== "string") continue;
          if (!isImportable(resolved))
            throw new Refusal("is not code, JSON or text. Read it with the read permission.");
          const path = (followsTypes && this.#findDeclarations(resolved)) || resolved;
          const file = this.#ownNames.get(path) ?? relative(this.#folder, path).normalize("NFC");
          if (!Object.hasOwn(sources, file)) {
            const content = this.#disk.read(path);
            bytes += Buffer.byteLength(content);
            if (bytes > MAX_IMPORTED.bytes || queue.size > MAX_IMPORTED.files) throw tooMuch();
            sources[file] = content;
          }
          queue.add(file);
          found.push([importer, text, file]);
        } catch (error) {
          if (!(error instanceof Refusal)) throw error;
          refusals.set(importer, (refusals.get(importer) ?? new Map()).set(text, `"${text}" ${error.message}`));
        }
      }
    }
    const map: ImportMap = { folder: relative(this.#disk.bounds.root, this.#folder), targets: {}, compilerOptions };
    for (const [importer, specifier, target] of found) {
      if (target === findByPath(sources, importer, specifier)) continue;
      map.targets[importer] ??= Object.create(null) as Record<string, Target>;
      map.targets[importer][specifier] = target;
    }
    if (found.length > 0) sources[IMPORT_MAP] = JSON.stringify(map);
    return { sources, refusals };
  }

  /** A tsconfig.json that can't be used is reported at the imports that need it. */
  #findOptions(real: string): Record<string, unknown> {
    const isAffected = /\.([cm]?ts|[jt]sx)$/.test(real);
    return (isAffected && orUndefined(() => this.#resolver.tsconfigs.find(real)[0]?.compilerOptions)) || {};
  }

  /** Includes the module that compiled JSX imports, which the file itself doesn't name. */
  #listSpecifiers(file: string, code: string, options: Record<string, unknown>): Specifier[] {
    const written = this.#specifiers.get(file) ?? findSpecifiers(code, file);
    this.#specifiers.set(file, written);
    if (!file.endsWith("sx")) return written;
    const source = /@jsxImportSource\s+([^\s*]+)/.exec(code)?.[1] ?? options.jsxImportSource ?? "react";
    return [...written, { text: `${source}/jsx-runtime`, start: -1, isTypeOnly: false }];
  }

  /** Finds the .d.ts file beside compiled code. */
  #findDeclarations(real: string): string | undefined {
    const declarations = real.replace(/\.([cm]?)js$/, ".d.$1ts");
    return this.#disk.findFile(declarations) === declarations && !this.#ownNames.has(real) ? declarations : undefined;
  }
}

function tooMuch(): Refusal {
  const limit = `${formatBytes(MAX_IMPORTED.bytes)} in ${MAX_IMPORTED.files} files`;
  return new Refusal(`takes the imports from the project past their limit of ${limit}. Import a smaller module.`);
}

/** Gives nothing for a plugin that needs nothing from the project. `folder` is the plugins folder. */
export function traceImports(plugin: Plugin, folder: string, disk: ProjectDisk): Traced | undefined {
  const isSelfContained = createSelfContainedTest(plugin);
  const mayNeedProject = ([file, code]: [string, string]): boolean =>
    MODULE_FILE.test(file) && guessSpecifiers(code).some((specifier) => !isSelfContained(file, specifier));
  if (!Object.entries(plugin.sources).some(mayNeedProject)) return undefined;
  const tracer = new Tracer(plugin, folder, disk);
  return { ...tracer.trace(false), withTypes: tracer.trace(true).sources };
}
