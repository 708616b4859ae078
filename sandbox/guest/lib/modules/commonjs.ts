// Loads CommonJS. Packages reach into Node's loader, so this one has the same parts, underscored names included.
import { moduleError } from "../../../modules/errors.ts";
import { decodeUrlPath, isPath, parentFolder, resolvePath } from "../../../modules/paths.ts";
import type { ModuleSource } from "../../../modules/stored-files.ts";
import { cwd } from "../../bridge.ts";
import { port } from "../build-files.ts";
import { bundled } from "./bundled.ts";
import { EsModules, suggestsModule } from "./es-modules.ts";
import {
  adviseOnAddon,
  findSource,
  isBuiltin,
  listPackageFolders,
  loadBuiltinFor,
  readText,
  resolve,
  resolver,
} from "./files.ts";

type ModuleFunction = (
  exports: unknown,
  require: unknown,
  module: Module,
  filename: string,
  dirname: string,
) => unknown;
type Parent = Pick<Module, "filename"> & Partial<Pick<Module, "paths" | "children">>;

function compile(path: string, source: ModuleSource): ModuleFunction {
  const scope = globalThis as { __rhoModule?: ModuleFunction };
  port.compileScript(path, source);
  const compiled = scope.__rhoModule as ModuleFunction;
  delete scope.__rhoModule;
  return compiled;
}

/** For each file of ambiguous format that was looked at, whether it is an ES module. */
const detected = new Map<string, boolean>();
/** The functions that were compiled to find that out, until they run. */
const compiledAhead = new Map<string, ModuleFunction>();

export function isEsModule(path: string): boolean {
  const format = resolver.findFormat(path);
  if (format !== "ambiguous") return format === "module";
  if (!detected.has(path)) {
    try {
      compiledAhead.set(path, compile(path, findSource(path)));
    } catch (error) {
      if (!suggestsModule(error)) throw error;
    }
    detected.set(path, !compiledAhead.has(path));
  }
  return detected.get(path) === true;
}

function run(module: Module, body: ModuleFunction, filename: string): unknown {
  return body.call(module.exports, module.exports, makeRequire(module), module, filename, parentFolder(filename));
}

function loadJavaScript(module: Module, path: string): void {
  if (isEsModule(path)) module.exports = esModules.require(path);
  // A hook such as pirates replaces `_compile`, to see the text.
  else if (module._compile !== compileText) module._compile(readText(path), path);
  else {
    const body = compiledAhead.get(path) ?? compile(path, findSource(path));
    compiledAhead.delete(path);
    run(module, body, path);
  }
}

function loadJson(module: Module, path: string): void {
  const text = readText(path).replace(/^\uFEFF/, "");
  try {
    module.exports = JSON.parse(text);
  } catch (error) {
    throw new SyntaxError(`${path}: ${(error as Error).message}`);
  }
}

function refuseAddon(module: Module, path: string): never {
  adviseOnAddon(module.parent?.filename ?? path);
  const problem = `Cannot load the native addon ${path}: a plugin runs only JavaScript and WebAssembly.`;
  throw moduleError("ERR_DLOPEN_DISABLED", `${problem} Use a package that is written in those.`);
}

function compileText(this: Module, text: string, filename: string): unknown {
  return run(this, compile(filename, text), filename);
}

export class Module {
  static _cache: Record<string, Module> = Object.create(null);
  static _extensions: Record<string, (module: Module, path: string) => void> = Object.assign(Object.create(null), {
    ".js": loadJavaScript,
    ".json": loadJson,
    ".node": refuseAddon,
  });

  id: string;
  path: string;
  exports: unknown = {};
  filename: string | null = null;
  loaded = false;
  children: Module[] = [];
  paths: string[] | undefined;
  declare parent: Parent | undefined;
  declare _compile: typeof compileText;

  constructor(id = "", parent?: Parent) {
    this.id = id;
    this.path = parentFolder(id);
    Object.defineProperty(this, "parent", { value: parent, writable: true, configurable: true });
    parent?.children?.push(this);
  }

  static _nodeModulePaths(folder: string): string[] {
    return listPackageFolders(resolvePath(cwd(), folder));
  }

  static _resolveFilename(
    specifier: string,
    parent?: Parent,
    _isMain?: boolean,
    options?: { paths?: string[] },
  ): string {
    if (isBuiltin(specifier)) return specifier;
    const folders = options?.paths?.map((folder) => resolvePath(cwd(), folder));
    return resolve(specifier, resolvePath(cwd(), parent?.filename ?? "index.js"), "require", folders);
  }

  static _load(specifier: string, parent?: Parent): unknown {
    const path = Module._resolveFilename(specifier, parent);
    if (isBuiltin(path)) return loadBuiltinFor(parent?.filename, path.replace(/^(node:)?/, "node:"));
    if (bundled.has(path)) return bundled.get(path)?.getExports();
    const cached = Module._cache[path];
    if (cached) return cached.exports;
    const module = new Module(path, parent);
    Module._cache[path] = module;
    try {
      module.load(path);
    } finally {
      if (!module.loaded) delete Module._cache[path];
    }
    return module.exports;
  }

  load(path: string): void {
    this.filename = path;
    this.paths = listPackageFolders(parentFolder(path));
    (Module._extensions[/\.[^./]+$/.exec(path)?.[0] ?? ""] ?? Module._extensions[".js"])?.(this, path);
    this.loaded = true;
  }

  require(specifier: string): unknown {
    if (typeof specifier === "string" && specifier !== "") return Module._load(specifier, this);
    const error = new TypeError(`The "id" argument must be a string that is not empty. Received ${String(specifier)}`);
    throw Object.assign(error, { code: specifier === "" ? "ERR_INVALID_ARG_VALUE" : "ERR_INVALID_ARG_TYPE" });
  }
}
Module.prototype._compile = compileText;

function makeRequire(module: Module): NodeJS.Require {
  const resolveFile = (specifier: string, options?: { paths?: string[] }): string =>
    Module._resolveFilename(specifier, module, false, options);
  const paths = (specifier: string): string[] | null =>
    isBuiltin(specifier) ? null : isPath(specifier) ? [module.path] : (module.paths ?? []);
  return Object.assign((specifier: string) => module.require(specifier), {
    resolve: Object.assign(resolveFile, { paths }),
    main: undefined,
    extensions: Module._extensions,
    cache: Module._cache,
  }) as unknown as NodeJS.Require;
}

/** A module that stands for a file which this loader didn't run, such as an ES module or one of the plugin's own. */
function createParent(path: string): Module {
  return Object.assign(new Module(path), { filename: path, paths: listPackageFolders(parentFolder(path)) });
}

export function createRequire(file: string | URL): NodeJS.Require {
  const path = String(file).startsWith("file:") ? decodeUrlPath(String(file)) : file;
  if (typeof path === "string" && path.startsWith("/"))
    return makeRequire(createParent(path.replace(/\/$/, "/noop.js")));
  const problem = "The argument 'filename' must be a file URL object, file URL string, or absolute path string.";
  throw Object.assign(new TypeError(`${problem} Received ${String(file)}`), { code: "ERR_INVALID_ARG_VALUE" });
}

export const esModules: EsModules = new EsModules(
  (path, importer) => Module._load(path, createParent(importer)),
  isEsModule,
);
Object.defineProperty(globalThis, "__rhoLoader", { value: esModules.hooks });
