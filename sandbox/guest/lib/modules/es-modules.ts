// Loads ES modules. V8 links and evaluates them as it does in Node; this file tells it what each import names.
import { moduleError } from "../../../modules/errors.ts";
import { decodeUrlPath, isPath, parentFolder, toFileUrl } from "../../../modules/paths.ts";
import type { ModuleExports, ModuleImport } from "../../../modules/stored-files.ts";
import { port } from "../build-files.ts";
import { bundled } from "./bundled.ts";
import { findSource, resolve, resolver } from "./files.ts";

export type Namespace = Record<string, unknown>;

/** Loads anything but an ES module, as `require` does. `importer` becomes its parent. */
type LoadCommonJs = (path: string, importer: string) => unknown;

interface CompiledModule {
  id: number;
  imports: ModuleImport[];
  exports?: ModuleExports;
  /** True from the moment that linking starts, so that a cycle of imports ends. */
  isLinked?: boolean;
}

/** One request for a module's namespace. Either field is set once the module has run. */
interface Evaluation {
  namespace?: Namespace;
  failure?: { error: unknown };
  settled: PromiseWithResolvers<void>;
}

const MODULE_SYNTAX =
  /^(Cannot use import statement|Unexpected token 'export'|Cannot use 'import.meta'|await is only valid)/;

/** Whether compiling a file as CommonJS failed in a way after which Node tries it as an ES module. */
export const suggestsModule = (error: unknown): boolean =>
  error instanceof SyntaxError &&
  (MODULE_SYNTAX.test(error.message) || /^Identifier '(require|module|exports|__\w+name)' has/.test(error.message));

export const listExportNames = (exports: unknown): string[] =>
  Object(exports) === exports ? Object.keys(exports as object).filter((name) => name !== "default") : [];

const quote = JSON.stringify;

export class EsModules {
  readonly #loadCommonJs: LoadCommonJs;
  readonly #isModule: (path: string) => boolean;
  readonly #compiled = new Map<string, CompiledModule>();
  readonly #facades = new Map<string, number>();
  readonly #evaluations = new Map<string, Evaluation>();
  readonly #evaluationsById = new Map<number, Evaluation>();
  readonly #namespaces = new Map<string, Namespace>();
  readonly #metas = new Map<string, object>();

  constructor(loadCommonJs: LoadCommonJs, isModule: (path: string) => boolean) {
    this.#loadCommonJs = loadCommonJs;
    this.#isModule = isModule;
  }

  /** The global `__rhoLoader`. The worker turns `import()` and `import.meta` into calls of it, and so do facades. */
  readonly hooks = {
    import: (importer: string, specifier: unknown): Promise<Namespace> => this.importFrom(importer, specifier),
    meta: (path: string): object => this.#getMeta(path),
    require: (path: string, importer: string): unknown => this.#loadCommonJs(path, importer),
    finish: (key: string, namespace: Namespace): void => this.#settle(this.#evaluations.get(key), { namespace }),
    fail: (id: number, error: unknown): void => this.#settle(this.#evaluationsById.get(id), { failure: { error } }),
  };

  #getMeta(path: string): object {
    const meta = this.#metas.get(path) ?? {
      dirname: parentFolder(path),
      filename: path,
      main: false,
      resolve(specifier: string): string {
        // Node gives the URL of a path whether or not the file exists.
        if (isPath(specifier) || /^[a-z]+:/.test(specifier)) return new URL(specifier, toFileUrl(path)).href;
        const found = resolve(specifier, path, "import");
        return found.startsWith("node:") ? found : toFileUrl(found);
      },
      url: toFileUrl(path),
    };
    this.#metas.set(path, meta);
    return meta;
  }

  #resolve(specifier: string, importer: string): string {
    if (specifier.startsWith("data:")) return specifier;
    const isUrl = isPath(specifier) || specifier.startsWith("file:");
    return resolve(isUrl ? decodeUrlPath(specifier) : specifier, importer, "import");
  }

  #isEsModule(path: string): boolean {
    return path.startsWith("data:") || (path.startsWith("/") && !bundled.has(path) && this.#isModule(path));
  }

  #compile(path: string): CompiledModule {
    const module: CompiledModule =
      this.#compiled.get(path) ??
      port.compileModule(path, path.startsWith("data:") ? readDataUrl(path) : findSource(path));
    this.#compiled.set(path, module);
    return module;
  }

  /** Compiles a module and all that it imports. Returns its id. */
  #link(path: string): number {
    const module = this.#compile(path);
    if (module.isLinked) return module.id;
    module.isLinked = true;
    try {
      const dependencies = module.imports.map(({ specifier, names }): [string, number] => {
        const found = this.#resolve(specifier, path);
        if (!this.#isEsModule(found)) return [specifier, this.#getFacade(found, names, path)];
        return [specifier, names && /\.[cm]?tsx?$/.test(path) ? this.#linkWithTypes(found, names) : this.#link(found)];
      });
      if (dependencies.length > 0) port.link(module.id, dependencies);
    } catch (error) {
      module.isLinked = false;
      throw error;
    }
    return module.id;
  }

  /** TypeScript may import or re-export a type without saying so. Each of `names` that the module lacks is undefined. */
  #linkWithTypes(path: string, names: string[]): number {
    const target = this.#link(path);
    const types = names.filter((name) => !this.#hasExport(path, name, new Set()));
    if (types.length === 0) return target;
    const values = names.filter((name) => !types.includes(name));
    const aliases = types.map((name) => `type as ${name}`);
    const code = `export { ${values} } from "."; const type = undefined; export { ${aliases} };`;
    const { id } = port.compileModule("rho:facade", code);
    port.link(id, [[".", target]]);
    return id;
  }

  #hasExport(path: string, name: string, seen: Set<string>): boolean {
    if (seen.has(path)) return false;
    seen.add(path);
    const { names = [], stars = [] } = this.#compile(path).exports ?? {};
    const isIn = (found: string): boolean =>
      this.#isEsModule(found) ? this.#hasExport(found, name, seen) : this.#listMembers(found, path).includes(name);
    return names.includes(name) || (name !== "default" && stars.some((star) => isIn(this.#resolve(star, path))));
  }

  /**
   * A facade is an ES module that exports the members of CommonJS, JSON or a built-in module. It has only the `names`
   * that its importer asks for, so the module runs in its turn. For `import *` it must run now, to show its names.
   */
  #getFacade(path: string, names: string[] | undefined, importer: string): number {
    // Packages and the plugin get different versions of `node:fs`.
    const key = `${importer.includes("/node_modules/")} ${names ?? "*"} ${path}`;
    let id = this.#facades.get(key);
    if (id === undefined) {
      const members = names?.filter((name) => name !== "default") ?? this.#listMembers(path, importer);
      const lines = members.map(
        (name, n) => `const m${n} = all?.[${quote(name)}]; export { m${n} as ${quote(name)} };`,
      );
      const whole = bundled.get(path)?.isEsModule ? "all.default" : "all";
      const start = `const all = __rhoLoader.require(${quote(path)}, ${quote(importer)}); export default ${whole};`;
      id = port.compileModule("rho:facade", [start, ...lines].join("\n")).id;
      this.#facades.set(key, id);
    }
    return id;
  }

  #listMembers(path: string, importer: string): string[] {
    const exports = this.#loadCommonJs(path, importer);
    if (path.startsWith("/") && resolver.findFormat(path) === "json") return [];
    const isCompiled = (exports as Namespace | undefined)?.__esModule !== undefined;
    return [...new Set([...listExportNames(exports), ...(isCompiled ? ["__esModule"] : [])])];
  }

  #settle(evaluation: Evaluation | undefined, outcome: Partial<Evaluation>): void {
    if (evaluation) Object.assign(evaluation, outcome).settled.resolve();
  }

  /** Runs a module by way of a new one that imports it, which is the only way to get its namespace inside the guest. */
  #evaluate(key: string, link: () => number): Evaluation {
    const known = this.#evaluations.get(key);
    if (known) return known;
    const target = link();
    const { id } = port.compileModule(
      "rho:import",
      `import * as all from "."; __rhoLoader.finish(${quote(key)}, all);`,
    );
    const evaluation: Evaluation = { settled: Promise.withResolvers() };
    this.#evaluations.set(key, evaluation);
    this.#evaluationsById.set(id, evaluation);
    try {
      port.link(id, [[".", target]]);
      port.evaluate(id);
    } catch (error) {
      this.#settle(evaluation, { failure: { error } });
    }
    return evaluation;
  }

  /** Throws unless the module has run to its end. */
  #takeNamespace(path: string, { namespace, failure }: Evaluation): Namespace {
    if (failure) throw failure.error;
    if (namespace) return namespace;
    const problem = `require() cannot be used on ${path}: it has a top-level await, or is still loading.`;
    throw moduleError("ERR_REQUIRE_ASYNC_MODULE", `${problem} Use import() instead.`);
  }

  /** The namespace of an ES module that has no top-level `await`, or has finished. */
  importSync(path: string): Namespace {
    return this.#takeNamespace(
      path,
      this.#evaluate(path, () => this.#link(path)),
    );
  }

  /** What `require` gives for an ES module. As in Node, one with a default export is marked with `__esModule`. */
  require(path: string): unknown {
    const namespace = this.importSync(path);
    if ("module.exports" in namespace) return namespace["module.exports"];
    if (!("default" in namespace) || "__esModule" in namespace) return namespace;
    const marked = this.#evaluate(`marked ${path}`, () => {
      const code = 'export * from "."; export { default } from "."; export const __esModule = true;';
      const { id } = port.compileModule("rho:facade", code);
      port.link(id, [[".", this.#link(path)]]);
      return id;
    });
    return this.#takeNamespace(path, marked);
  }

  /** Imports a module of any format by its real path. */
  async import(path: string, importer: string): Promise<Namespace> {
    if (this.#isEsModule(path)) {
      await this.#evaluate(path, () => this.#link(path)).settled.promise;
      return this.importSync(path);
    }
    // This takes no facade, so that an error reaches the caller as it was thrown, and not as a copy.
    const exports = this.#loadCommonJs(path, importer) as Namespace;
    if (bundled.get(path)?.isEsModule) return exports;
    if (!this.#namespaces.has(path)) {
      const namespace = Object.create(null, { [Symbol.toStringTag]: { value: "Module" } });
      for (const name of [...this.#listMembers(path, importer), "default"].sort()) {
        Object.defineProperty(namespace, name, {
          enumerable: true,
          get: () => (name === "default" ? exports : exports[name]),
        });
      }
      this.#namespaces.set(path, namespace);
    }
    return this.#namespaces.get(path) as Namespace;
  }

  async importFrom(importer: string, specifier: unknown): Promise<Namespace> {
    await undefined; // As in Node, the importer's own code runs to its end first.
    return this.import(this.#resolve(String(specifier), importer), importer);
  }
}

function readDataUrl(url: string): string {
  const [, type = "", data = ""] = /^data:([^,]*),(.*)$/s.exec(url) ?? [];
  const text = type.endsWith(";base64") ? Buffer.from(data, "base64").toString() : decodeURIComponent(data);
  return type.startsWith("application/json") ? `export default JSON.parse(${quote(text)});` : text;
}
