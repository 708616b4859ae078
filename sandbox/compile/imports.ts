import { isBuiltin } from "node:module";
import { posix } from "node:path";
import type { OnLoadResult, OnResolveArgs, OnResolveResult, Plugin } from "esbuild";
import { orUndefined } from "../../base/fallback.ts";
import { MODULES } from "../guest/manifest.ts";
import { isPath, parsePackageName } from "../modules/paths.ts";
import { OWN_NAMESPACE } from "../place.ts";
import { mayLoadLate } from "./file-scope.ts";
import { CODE_FILE } from "./file-types.ts";
import { missingModule, missingPackage } from "./missing.ts";
import { loadOwnFile, refuse, toVirtualPath } from "./own-files.ts";
import { PackageStubs, STUB_NAMESPACE } from "./package-stubs.ts";
import type { Installed } from "./packages/install.ts";
import { PackageTree } from "./packages/tree.ts";
import {
  findByPath,
  findInMap,
  type ImportMap,
  isOwnSource,
  pickOwnSources,
  readImportMap,
} from "./project/import-map.ts";
import { findEntryFile, findWord, PLUGINS_ROOT, type Snapshot } from "./snapshot.ts";

// Boundary: plugin -> host. By default esbuild reads any file that an import, a tsconfig or a source map comment names.
// This resolver serves every path from memory, in namespaces that have no folder on disk.

/** The namespace of `rho:plugin` and Node's modules. They aren't bundled: the guest supplies them at run time. */
const GUEST_NAMESPACE = "guest";

const IMPORTABLE =
  "A plugin can import its own and the project's code, JSON and text, by a path from the importing file.";
const COMPUTED_PATH = "A computed import leads outside the plugin. Import by a fixed path.";

function resolveGuestModule(specifier: string): OnResolveResult | undefined {
  const name = specifier.replace(/^node:/, "");
  if (isBuiltin(specifier) && Object.hasOwn(MODULES, name)) return { path: `node:${name}`, namespace: GUEST_NAMESPACE };
  return specifier === "rho:plugin" ? { path: specifier, namespace: GUEST_NAMESPACE } : undefined;
}

/** Resolves and loads every import of one bundle. */
export class Imports {
  readonly snapshot: Snapshot;
  readonly installed: Installed | undefined;
  readonly map: ImportMap;
  readonly tree: PackageTree;
  readonly stubs: PackageStubs;

  constructor(snapshot: Snapshot, installed?: Installed) {
    this.snapshot = snapshot;
    this.installed = installed;
    this.map = readImportMap(snapshot.sources);
    this.tree = installed?.tree ?? new PackageTree();
    this.stubs = new PackageStubs(this.tree);
  }

  get plugin(): Plugin {
    const filter = /(?:)/;
    const { name, sources } = this.snapshot;
    const loadsLate = Object.entries(pickOwnSources(name, sources)).some(
      ([file, text]) => CODE_FILE.test(file) && mayLoadLate(text),
    );
    return {
      name: "snapshot",
      setup: (bundler) => {
        const serve = (
          namespace: string,
          load: (path: string) => OnLoadResult | Promise<OnLoadResult> | undefined,
        ): void => bundler.onLoad({ filter, namespace }, ({ path }) => load(path));
        bundler.onResolve({ filter }, (request) => this.#resolve(request));
        // Reached only when a computed import leaves the plugin, as by spelling its `../` with `\x2e` escapes.
        serve("file", () => ({ errors: [{ text: COMPUTED_PATH, detail: "bad_import" }] }));
        serve(GUEST_NAMESPACE, (path) => ({ contents: `module.exports = __rho.require(${JSON.stringify(path)});` }));
        serve(OWN_NAMESPACE, (path) => loadOwnFile(this.snapshot, this.map, path, loadsLate));
        serve(STUB_NAMESPACE, (stub) => this.stubs.load(stub));
      },
    };
  }

  #resolve(request: OnResolveArgs): OnResolveResult {
    const { namespace, importer, path: specifier } = request;
    if (namespace === STUB_NAMESPACE) return { path: specifier, namespace };
    if (namespace !== OWN_NAMESPACE) return { path: findEntryFile(this.snapshot), namespace: OWN_NAMESPACE };
    const provided = resolveGuestModule(specifier);
    if (provided) return provided;
    if (isBuiltin(specifier)) return refuse("missing_module", missingModule(specifier.replace(/^node:/, "")));
    const { name, sources, project } = this.snapshot;
    const isOwn = isOwnSource(name, importer);
    if (isOwn && this.installed?.direct.has(parsePackageName(specifier)))
      return this.#resolvePackage(PLUGINS_ROOT + name, specifier, request);
    const target = findInMap(this.map, importer, specifier) ?? findByPath(sources, importer, specifier);
    if (typeof target === "string") return { path: target, namespace: OWN_NAMESPACE };
    if (target) return this.#resolvePackage(posix.dirname(toVirtualPath(importer)), target.specifier, request);
    const refusal = project?.refusals.get(importer)?.get(specifier);
    // The project's code may never run that `require` or `import()`, or may expect it to fail.
    if (!isOwn && request.kind !== "import-statement" && !refusal) return { path: specifier, external: true };
    if (refusal) return refuse("bad_import", refusal);
    if (isPath(specifier)) return refuse("bad_import", `"${specifier}" is not there. ${IMPORTABLE}`);
    const notInstalled = `The project has no "${specifier}". Install its packages, or check tsconfig.json's paths.`;
    return refuse("bad_import", isOwn ? missingPackage(specifier, name, importer.includes("/")) : notInstalled);
  }

  /** Resolves an import of a package by one of the snapshot's files. The search starts in `folder` of the tree. */
  #resolvePackage(
    folder: string,
    specifier: string,
    { importer, path: written, kind }: OnResolveArgs,
  ): OnResolveResult {
    const path = orUndefined(() =>
      this.tree.resolver.resolve(folder, specifier, kind === "require-call" ? "require" : "import"),
    );
    if (!path?.startsWith("/")) {
      const problem = `The package ${parsePackageName(specifier)} has nothing that can be imported as "${specifier}".`;
      return refuse("bad_import", `${problem} Check its exports, and its version.`);
    }
    const quoted = new RegExp(`(import|from|\\()\\s*["'\`]${RegExp.escape(written)}["'\`]`);
    const place = findWord(this.snapshot.sources, importer, quoted);
    return { path: this.stubs.add({ path, kind, place }), namespace: STUB_NAMESPACE };
  }
}
