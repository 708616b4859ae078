import { isBuiltin } from "node:module";
import { posix } from "node:path";
import type { ImportKind, Loader, OnLoadResult, OnResolveArgs, OnResolveResult, Plugin } from "esbuild";
import { MODULES } from "../guest/manifest.ts";
import { OWN_NAMESPACE } from "../place.ts";
import type { Fit } from "./attempts.ts";
import { GAP_NAMESPACE, ImportGraph } from "./gaps.ts";
import { missingModule, missingPackage, packageNameOf } from "./missing.ts";
import type { Installed } from "./packages/install.ts";
import type { PackageResolver } from "./packages/resolver.ts";
import { findEntryFile, findWord, PLUGINS_ROOT, type Snapshot, TEXT_FILE } from "./snapshot.ts";
import { absentModule, SUBSTITUTES, unusableModule } from "./stand-ins.ts";

// Boundary: plugin -> host. Left to itself esbuild reads whatever an import, a tsconfig or a source map comment names.
// Here every path is answered from memory, in namespaces that have no folder on disk.

export const PACKAGE_NAMESPACE = "npm";
/** A module that the guest provides when the bundle asks for it. */
const GUEST_NAMESPACE = "guest";
const EMPTY_NAMESPACE = "empty";
const SUBSTITUTE_NAMESPACE = "substitute";
const UNUSABLE_NAMESPACE = "unusable";

/** esbuild gives a file Node's meaning of a default import only if it has this ending. */
const AS_MODULE = "?.mjs";

/** A package that requires one of these outside a try can't work, even if no example gets that far. */
const NEVER_WORKS = /^(net|tls|dgram|child_process|cluster)$/;

/** esbuild follows a file's last source map comment, even to a `file:` URL. This one names an empty map. */
const NO_MAP = `\n//# sourceMappingURL=data:application/json;base64,${btoa('{"version":3,"sources":[],"mappings":""}')}`;

const NOT_INSTALLED =
  "That is not among the files of the plugin's packages. If it is an optional package, list it in package.json.";
const COMPUTED_PATH = "A computed import leads outside the plugin. Import by a fixed path.";

const isPath = (specifier: string): boolean => /^\.{0,2}\/|^\.{1,2}$/.test(specifier);
const refuse = (code: string, text: string): OnResolveResult => ({ errors: [{ text, detail: code }] });

function guestModule(specifier: string): OnResolveResult | undefined {
  const name = specifier.replace(/^node:/, "");
  if (Object.hasOwn(MODULES, name)) return { path: `node:${name}`, namespace: GUEST_NAMESPACE };
  return specifier === "rho:plugin" ? { path: specifier, namespace: GUEST_NAMESPACE } : undefined;
}

/**
 * For a path that is partly computed, such as `"../" + name`, esbuild asks no plugin and lists the importer's folder.
 * So each file is given one that can't exist, too deep for its `../` to climb out of.
 */
const nowhereFor = (text: string): string => `/dev/null${"/_".repeat(text.split("../").length)}`;

function loaded(path: string, text: string): OnLoadResult {
  if (TEXT_FILE.test(path)) return { loader: "text", contents: text };
  const loader: Loader = path.endsWith(".json") ? "json" : /\.[cm]?ts$/.test(path) ? "ts" : "js";
  return {
    loader,
    resolveDir: nowhereFor(text),
    contents: loader !== "json" && text.includes("sourceMappingURL") ? text + NO_MAP : text,
  };
}

/** Answers every import of one bundle. */
export class Imports {
  readonly graph: ImportGraph;
  readonly fit: Fit;
  readonly #snapshot: Snapshot;
  readonly #installed: Installed | undefined;
  readonly #resolver: PackageResolver | undefined;

  constructor(snapshot: Snapshot, installed: Installed | undefined, fit: Fit) {
    this.fit = fit;
    this.#snapshot = snapshot;
    this.#installed = installed;
    this.#resolver = installed?.resolver(fit.builds);
    const pathOf = (id: string): string => id.slice(id.indexOf(":") + 1).replace(AS_MODULE, "");
    this.graph = new ImportGraph(
      `${OWN_NAMESPACE}:${findEntryFile(snapshot)}`,
      (id) => installed?.tree.describe(pathOf(id)) ?? pathOf(id),
      (id, specifier) => {
        const quoted = new RegExp(`["'\`]${RegExp.escape(specifier)}["'\`]`);
        return id.startsWith(`${OWN_NAMESPACE}:`) ? findWord(snapshot.sources, pathOf(id), quoted) : undefined;
      },
    );
  }

  get plugin(): Plugin {
    const filter = /(?:)/;
    return {
      name: "snapshot",
      setup: (bundler) => {
        const serve = (namespace: string, load: (path: string) => OnLoadResult): void =>
          bundler.onLoad({ filter, namespace }, ({ path }) => load(path));
        bundler.onResolve({ filter }, (request) => this.#resolve(request));
        // Reached only by a computed path that hides its `../`.
        serve("file", () => ({ errors: [{ text: COMPUTED_PATH, detail: "bad_import" }] }));
        serve(EMPTY_NAMESPACE, () => ({ contents: "module.exports = {};" }));
        serve(GUEST_NAMESPACE, (path) => ({ contents: `module.exports = __rho.require(${JSON.stringify(path)});` }));
        serve(SUBSTITUTE_NAMESPACE, (name) => ({ contents: SUBSTITUTES.get(name) }));
        serve(GAP_NAMESPACE, (message) => ({ contents: absentModule(message), loader: "js" }));
        serve(UNUSABLE_NAMESPACE, (message) => ({ contents: unusableModule(message), loader: "js" }));
        serve(OWN_NAMESPACE, (path) => loaded(path, this.#snapshot.sources[path] ?? ""));
        serve(PACKAGE_NAMESPACE, (id) => {
          const path = id.replace(AS_MODULE, "");
          return loaded(path, this.#installed?.tree.files.get(path) ?? "");
        });
      },
    };
  }

  #resolve(request: OnResolveArgs): OnResolveResult | undefined {
    const { namespace, importer, path } = request;
    if (namespace !== OWN_NAMESPACE && namespace !== PACKAGE_NAMESPACE) {
      return { path: findEntryFile(this.#snapshot), namespace: OWN_NAMESPACE };
    }
    const result = namespace === OWN_NAMESPACE ? this.#fromPlugin(request) : this.#fromPackage(request);
    if (result?.path) this.graph.addImport(`${namespace}:${importer}`, path, `${result.namespace}:${result.path}`);
    return result;
  }

  #fromPlugin(request: OnResolveArgs): OnResolveResult | undefined {
    const { path: specifier, importer } = request;
    if (isPath(specifier)) return this.#ownFile(importer, specifier);
    const provided = guestModule(specifier);
    if (provided) return provided;
    const name = packageNameOf(specifier);
    if (this.#installed?.direct.has(name)) {
      const problem = `The package ${name} has nothing that can be imported as "${specifier}".`;
      const found = this.#packageFile(PLUGINS_ROOT + this.#snapshot.name, request);
      return found === "absent" ? refuse("bad_import", `${problem} Check its exports, and its version.`) : found;
    }
    if (isBuiltin(specifier)) return refuse("missing_module", missingModule(specifier.replace(/^node:/, "")));
    return refuse("bad_import", missingPackage(specifier, this.#snapshot.name, importer.includes("/")));
  }

  #ownFile(importer: string, specifier: string): OnResolveResult {
    const path = posix.join(posix.dirname(importer), specifier).replace(/\/$/, "").normalize("NFC");
    const candidates = [path, path.replace(/\.([cm]?)js$/, ".$1ts")].concat(
      [".ts", ".js", ".json", "/index.ts", "/index.js"].map((end) => path + end),
    );
    const found = candidates.find((candidate) => Object.hasOwn(this.#snapshot.sources, candidate));
    if (found && !specifier.startsWith("/")) return { path: found, namespace: OWN_NAMESPACE };
    const remedy = importer.includes("/")
      ? "A plugin can import only code, JSON and text files in its own folder."
      : "To have several files, make the plugin a folder with an index.ts, and put them in it.";
    return refuse("bad_import", `"${specifier}" is not one of this plugin's files. ${remedy}`);
  }

  #fromPackage(request: OnResolveArgs): OnResolveResult | undefined {
    const { path: specifier, importer } = request;
    const folder = posix.dirname(importer);
    const provided = guestModule(specifier);
    if (provided && !this.#resolver?.replaces(folder, specifier)) return provided;
    const found = this.#packageFile(folder, request);
    if (found !== "absent") return found;
    if (provided) return provided;
    if (!isBuiltin(specifier)) return this.#gap(request, NOT_INSTALLED, false);
    const name = specifier.replace(/^node:/, "");
    if (SUBSTITUTES.has(name)) return { path: name, namespace: SUBSTITUTE_NAMESPACE };
    const why = missingModule(name);
    if (!this.fit.failsLate || NEVER_WORKS.test(name)) return this.#gap(request, why, NEVER_WORKS.test(name), true);
    const gap = { importer: `${request.namespace}:${importer}`, specifier, why, isNodeModule: true, isStatic: false };
    return { path: this.graph.addGap(gap), namespace: UNUSABLE_NAMESPACE, sideEffects: false };
  }

  #packageFile(folder: string, request: OnResolveArgs): OnResolveResult | "absent" | undefined {
    const file = this.#resolver?.resolve(folder, request.path, isRequire(request.kind) ? "require" : "import");
    if (file === undefined) return "absent";
    if (file === "empty") return { path: "nothing", namespace: EMPTY_NAMESPACE };
    if (file.isNative) return this.#gap(request, "It is a native addon. Use a package in plain JavaScript.", true);
    if (this.#installed?.tree.files.get(file.path) === undefined) {
      return this.#gap(request, "It is not code, JSON or text. Use a package in plain JavaScript.", false);
    }
    const path = file.isModule && file.path.endsWith(".js") ? file.path + AS_MODULE : file.path;
    return { path, namespace: PACKAGE_NAMESPACE, sideEffects: file.sideEffects };
  }

  #gap(
    { namespace, importer, path, kind }: OnResolveArgs,
    why: string,
    neverWorks: boolean,
    isNodeModule = false,
  ): OnResolveResult | undefined {
    const isStatic = kind === "import-statement";
    const message = this.graph.addGap({
      importer: `${namespace}:${importer}`,
      specifier: path,
      why,
      isNodeModule,
      isStatic,
    });
    // With no answer and no real folder to look in, esbuild fails a require unless it is in a try.
    if (neverWorks && isRequire(kind) && !path.startsWith("/") && !path.includes("..")) return undefined;
    return { path: message, namespace: GAP_NAMESPACE, sideEffects: false };
  }
}

const isRequire = (kind: ImportKind): boolean => kind.startsWith("require");
