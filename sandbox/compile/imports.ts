import { isBuiltin } from "node:module";
import { posix } from "node:path";
import type { ImportKind, Loader, OnLoadResult, OnResolveArgs, OnResolveResult, Plugin } from "esbuild";
import { MODULES } from "../guest/manifest.ts";
import { OWN_NAMESPACE } from "../place.ts";
import { AS_MODULE, GAP_NAMESPACE, ImportGraph } from "./gaps.ts";
import { missingModule, missingPackage, parsePackageName } from "./missing.ts";
import type { Installed } from "./packages/install.ts";
import type { PackageResolver } from "./packages/resolver.ts";
import { findEntryFile, PLUGINS_ROOT, type Snapshot, TEXT_FILE } from "./snapshot.ts";
import { absentModule, SUBSTITUTES, unusableModule } from "./stand-ins.ts";
import type { Strategy } from "./strategies.ts";

// Boundary: plugin -> host. By default esbuild reads any file that an import, a tsconfig or a source map comment names.
// This resolver serves every path from memory, in namespaces that have no folder on disk.

export const PACKAGE_NAMESPACE = "npm";
/** The namespace of `rho:plugin` and Node's modules. They aren't bundled: the guest supplies them at run time. */
const GUEST_NAMESPACE = "guest";
const EMPTY_NAMESPACE = "empty";
const SUBSTITUTE_NAMESPACE = "substitute";
const UNUSABLE_NAMESPACE = "unusable";

/** A package that requires one of these outside a try can't work, even if no example gets that far. */
const NEVER_WORKS = /^(net|tls|dgram|child_process|cluster)$/;

/** Appended to a file to override its source map comment: esbuild follows the last one, even to a real file. */
const NO_MAP = `\n//# sourceMappingURL=data:application/json;base64,${btoa('{"version":3,"sources":[],"mappings":""}')}`;

const NOT_INSTALLED =
  "That is not among the files of the plugin's packages. If it is an optional package, list it in package.json.";
const NATIVE_ADDON = "It is a native addon. Use a package in plain JavaScript.";
const COMPUTED_PATH = "A computed import leads outside the plugin. Import by a fixed path.";

const isPath = (specifier: string): boolean => /^\.{0,2}\/|^\.{1,2}$/.test(specifier);
const refuse = (code: string, text: string): OnResolveResult => ({ errors: [{ text, detail: code }] });

function resolveGuestModule(specifier: string): OnResolveResult | undefined {
  const name = specifier.replace(/^node:/, "");
  if (Object.hasOwn(MODULES, name)) return { path: `node:${name}`, namespace: GUEST_NAMESPACE };
  return specifier === "rho:plugin" ? { path: specifier, namespace: GUEST_NAMESPACE } : undefined;
}

/**
 * For a partly computed path, such as `"../" + name`, esbuild skips its plugins and lists the importing file's folder.
 * Each file is therefore given a folder that can't exist, and is too deep for the file's `../` to climb out of.
 */
const createDeadEndFolder = (text: string): string => `/dev/null${"/_".repeat(text.split("../").length)}`;

function toLoadResult(path: string, text: string): OnLoadResult {
  if (TEXT_FILE.test(path)) return { loader: "text", contents: text };
  const loader: Loader = path.endsWith(".json") ? "json" : /\.[cm]?ts$/.test(path) ? "ts" : "js";
  return {
    loader,
    resolveDir: createDeadEndFolder(text),
    contents: loader !== "json" && text.includes("sourceMappingURL") ? text + NO_MAP : text,
  };
}

/** Resolves and loads every import of one bundle. */
export class Imports {
  readonly graph: ImportGraph;
  readonly strategy: Strategy;
  readonly snapshot: Snapshot;
  readonly installed: Installed | undefined;
  readonly #resolver: PackageResolver | undefined;

  constructor(snapshot: Snapshot, installed: Installed | undefined, strategy: Strategy) {
    this.strategy = strategy;
    this.snapshot = snapshot;
    this.installed = installed;
    this.#resolver = installed?.resolver(strategy.target);
    this.graph = new ImportGraph(snapshot, installed?.tree);
  }

  get plugin(): Plugin {
    const filter = /(?:)/;
    return {
      name: "snapshot",
      setup: (bundler) => {
        const serve = (namespace: string, load: (path: string) => OnLoadResult): void =>
          bundler.onLoad({ filter, namespace }, ({ path }) => load(path));
        bundler.onResolve({ filter }, (request) => this.#resolve(request));
        // Reached only when a computed import leaves the plugin, as by spelling its `../` with `\x2e` escapes.
        serve("file", () => ({ errors: [{ text: COMPUTED_PATH, detail: "bad_import" }] }));
        serve(EMPTY_NAMESPACE, () => ({ contents: "module.exports = {};" }));
        serve(GUEST_NAMESPACE, (path) => ({ contents: `module.exports = __rho.require(${JSON.stringify(path)});` }));
        serve(SUBSTITUTE_NAMESPACE, (name) => ({ contents: SUBSTITUTES.get(name) }));
        serve(GAP_NAMESPACE, (message) => ({ contents: absentModule(message), loader: "js" }));
        serve(UNUSABLE_NAMESPACE, (message) => ({ contents: unusableModule(message), loader: "js" }));
        serve(OWN_NAMESPACE, (path) => toLoadResult(path, this.snapshot.sources[path] ?? ""));
        serve(PACKAGE_NAMESPACE, (id) => {
          const path = id.replace(AS_MODULE, "");
          return toLoadResult(path, this.installed?.tree.files.get(path) ?? "");
        });
      },
    };
  }

  #resolve(request: OnResolveArgs): OnResolveResult | undefined {
    const { namespace, importer, path } = request;
    if (namespace !== OWN_NAMESPACE && namespace !== PACKAGE_NAMESPACE) {
      return { path: findEntryFile(this.snapshot), namespace: OWN_NAMESPACE };
    }
    const result = namespace === OWN_NAMESPACE ? this.#resolveFromPlugin(request) : this.#resolveFromPackage(request);
    if (result?.path) this.graph.addImport(`${namespace}:${importer}`, path, `${result.namespace}:${result.path}`);
    return result;
  }

  #resolveFromPlugin(request: OnResolveArgs): OnResolveResult | undefined {
    const { path: specifier, importer } = request;
    if (isPath(specifier)) return this.#resolveOwnFile(importer, specifier);
    const provided = resolveGuestModule(specifier);
    if (provided) return provided;
    const name = parsePackageName(specifier);
    if (this.installed?.direct.has(name)) {
      const problem = `The package ${name} has nothing that can be imported as "${specifier}".`;
      const found = this.#resolvePackageFile(PLUGINS_ROOT + this.snapshot.name, request);
      return found === "absent" ? refuse("bad_import", `${problem} Check its exports, and its version.`) : found;
    }
    if (isBuiltin(specifier)) return refuse("missing_module", missingModule(specifier.replace(/^node:/, "")));
    return refuse("bad_import", missingPackage(specifier, this.snapshot.name, importer.includes("/")));
  }

  #resolveOwnFile(importer: string, specifier: string): OnResolveResult {
    const path = posix.join(posix.dirname(importer), specifier).replace(/\/$/, "").normalize("NFC");
    const candidates = [path, path.replace(/\.([cm]?)js$/, ".$1ts")].concat(
      [".ts", ".js", ".json", "/index.ts", "/index.js"].map((end) => path + end),
    );
    const found = candidates.find((candidate) => Object.hasOwn(this.snapshot.sources, candidate));
    if (found && !specifier.startsWith("/")) return { path: found, namespace: OWN_NAMESPACE };
    const remedy = importer.includes("/")
      ? "A plugin can import only code, JSON and text files in its own folder."
      : "To have several files, make the plugin a folder with an index.ts, and put them in it.";
    return refuse("bad_import", `"${specifier}" is not one of this plugin's files. ${remedy}`);
  }

  #resolveFromPackage(request: OnResolveArgs): OnResolveResult | undefined {
    const { path: specifier, importer } = request;
    const folder = posix.dirname(importer);
    const provided = resolveGuestModule(specifier);
    if (provided && !this.#resolver?.isRemapped(folder, specifier)) return provided;
    const found = this.#resolvePackageFile(folder, request);
    if (found !== "absent") return found;
    if (provided) return provided;
    if (!isBuiltin(specifier)) return this.#resolveGap(request, NOT_INSTALLED);
    const name = specifier.replace(/^node:/, "");
    if (SUBSTITUTES.has(name)) return { path: name, namespace: SUBSTITUTE_NAMESPACE };
    const why = missingModule(name);
    const neverWorks = NEVER_WORKS.test(name);
    if (!this.strategy.failsLate || neverWorks)
      return this.#resolveGap(request, why, { neverWorks, isNodeModule: true });
    const gap = { importer: `${request.namespace}:${importer}`, specifier, why, isNodeModule: true, isStatic: false };
    return { path: this.graph.addGap(gap), namespace: UNUSABLE_NAMESPACE, sideEffects: false };
  }

  #resolvePackageFile(folder: string, request: OnResolveArgs): OnResolveResult | "absent" | undefined {
    const file = this.#resolver?.resolve(folder, request.path, isRequire(request.kind) ? "require" : "import");
    if (file === undefined) return "absent";
    if (file === "empty") return { path: "nothing", namespace: EMPTY_NAMESPACE };
    if (file.isNative) return this.#resolveGap(request, NATIVE_ADDON, { neverWorks: true });
    if (this.installed?.tree.files.get(file.path) === undefined) {
      return this.#resolveGap(request, "It is not code, JSON or text. Use a package in plain JavaScript.");
    }
    const path = file.isModule && file.path.endsWith(".js") ? file.path + AS_MODULE : file.path;
    return { path, namespace: PACKAGE_NAMESPACE, sideEffects: file.sideEffects };
  }

  #resolveGap(
    { namespace, importer, path, kind }: OnResolveArgs,
    why: string,
    { neverWorks = false, isNodeModule = false } = {},
  ): OnResolveResult | undefined {
    const gap = { importer: `${namespace}:${importer}`, specifier: path, why, isNodeModule };
    const message = this.graph.addGap({ ...gap, isStatic: kind === "import-statement" });
    // Left unresolved, a `require` fails the bundle unless it is in a try. Without `..`, it can't find a real file.
    if (neverWorks && isRequire(kind) && !path.startsWith("/") && !path.includes("..")) return undefined;
    return { path: message, namespace: GAP_NAMESPACE, sideEffects: false };
  }
}

const isRequire = (kind: ImportKind): boolean => kind.startsWith("require");
