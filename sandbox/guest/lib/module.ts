// node:module.
import { decodeUrlPath, isPath, parentFolder, parsePackageName, resolvePath } from "../../modules/paths.ts";
import { findBuildEntry } from "./build-files.ts";
import { builtinModules, createRequire, isBuiltin, Module, resolver } from "./loader.ts";
import { refuseMembers } from "./unavailable.ts";

export { builtinModules, createRequire, isBuiltin, Module };

export const constants = { compileCacheStatus: { FAILED: 0, ENABLED: 1, ALREADY_ENABLED: 2, DISABLED: 3 } };
export const globalPaths: string[] = [];

// A plugin has no compile cache on disk and no source maps. Node answers the same way when they are turned off.
export const enableCompileCache = (): object => ({ status: constants.compileCacheStatus.DISABLED });
export const flushCompileCache = (): void => {};
export const getCompileCacheDir = (): undefined => undefined;
export const findSourceMap = (): undefined => undefined;
export const getSourceMapsSupport = (): object => ({ enabled: false, nodeModules: false, generatedCode: false });
export const setSourceMapsSupport = (): void => {};
export const syncBuiltinESMExports = (): void => {};

export const wrapper = ["(function (exports, require, module, __filename, __dirname) { ", "\n});"];
export const wrap = (code: string): string => wrapper[0] + code + wrapper[1];

export function findPackageJSON(specifier: string | URL, base: string | URL = "/"): string | undefined {
  const toPath = (url: string): string => (url.startsWith("file:") ? decodeUrlPath(url) : url);
  const [wanted, folder] = [toPath(String(specifier)), parentFolder(toPath(String(base)))];
  if (isPath(wanted)) {
    const scope = resolver.findScope(resolvePath(folder, wanted));
    return scope && resolvePath(scope.root, "package.json");
  }
  const files = Module._nodeModulePaths(folder).map(
    (packages) => `${packages}/${parsePackageName(wanted)}/package.json`,
  );
  return files.map(findBuildEntry).find(Boolean)?.realPath;
}

export default Object.assign(Module, {
  ...{ builtinModules, createRequire, isBuiltin, Module, constants, globalPaths, findPackageJSON, wrap, wrapper },
  ...{ enableCompileCache, flushCompileCache, getCompileCacheDir, findSourceMap, getSourceMapsSupport },
  syncBuiltinESMExports,
  setSourceMapsSupport,
  ...refuseMembers("module"),
});
