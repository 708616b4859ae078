// What a plugin's bundle calls to load its packages. compile/package-stubs.ts writes those calls.
import { bundled } from "./modules/bundled.ts";
import { createRequire, esModules, isEsModule, Module } from "./modules/commonjs.ts";
import { listExportNames, type Namespace } from "./modules/es-modules.ts";

export { builtinModules, isBuiltin, resolver } from "./modules/files.ts";
export { createRequire, Module };

// Node has no `self`, and a package that finds one takes itself to be in a web worker. The bundler turns the plugin's
// own uses of it into `globalThis`.
Reflect.deleteProperty(globalThis, "self");

/** Adds the frames of `site` to an error's stack, which is often cut off before it reaches the plugin's import. */
function blame(error: unknown, site: Error): never {
  if (error instanceof Error) error.stack += String(site.stack).replace(/^.*/, "");
  throw error;
}

/**
 * The default import of CommonJS is its `module.exports`. But if it was compiled from an ES module, its types say that
 * the default import is `exports.default`. Authors write for either, so that value is also given the other's members.
 */
function pickDefault(exports: unknown): unknown {
  const all = Object(exports) as Namespace;
  if (!all.__esModule || !("default" in all)) return exports;
  const value = all.default;
  for (const name of Object.isExtensible(value) ? ["default", ...listExportNames(all)] : []) {
    if (!(name in (value as object))) Object.defineProperty(value, name, createAlias(all, name));
  }
  return value;
}

const createAlias = (source: Namespace, name: string): PropertyDescriptor => ({
  configurable: true,
  get: () => source[name],
  set(value): void {
    Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
  },
});

export function requirePackage(path: string, importer: string): unknown {
  const site = new Error();
  try {
    return createRequire(importer)(path);
  } catch (error) {
    return blame(error, site);
  }
}

/** Runs an ES module, which may have a top-level `await`. */
export async function evaluatePackage(path: string, importer: string): Promise<void> {
  const site = new Error();
  await esModules.import(path, importer).catch((error) => blame(error, site));
}

/** Gives a module's exports in the form that esbuild takes for an ES module that was compiled to CommonJS. */
export function importPackage(path: string, importer: string): object {
  const exports = requirePackage(path, importer);
  const isModule = isEsModule(path);
  const source = (isModule ? esModules.importSync(path) : exports) as Namespace;
  const members = Object.defineProperty({}, "__esModule", { value: true });
  const own = Object(source) === source && !Array.isArray(source) ? Object.getOwnPropertyNames(source) : [];
  for (const name of own.filter((name) => name !== "__esModule" && (isModule || name !== "default"))) {
    const enumerable = isModule || Object.prototype.propertyIsEnumerable.call(source, name);
    Object.defineProperty(members, name, { enumerable, get: () => source[name] });
  }
  return isModule ? members : Object.assign(members, { default: pickDefault(exports) });
}

/** `import.meta`, `import()` and `require` for one of the plugin's own files. */
export const createFileScope = (path: string): object => ({
  meta: esModules.hooks.meta(path),
  import: (specifier: unknown) => esModules.importFrom(path, specifier),
  require: createRequire(path),
});

export function shareModule(path: string, isEsModule: boolean, getExports: () => unknown): void {
  bundled.set(path, { getExports, isEsModule });
}
