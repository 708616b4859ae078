// Finds the native addons that a plugin can't do without, so that its author hears of them when it is proposed.
import { posix } from "node:path";
import { type BuildFailure, build, type OnResolveArgs, type OnResolveResult } from "esbuild";
import { orUndefined, tryParseJson } from "../../../base/fallback.ts";
import { isObject } from "../../../base/json.ts";
import { byName } from "../../../base/text.ts";
import { createDeadEndFolder } from "../own-files.ts";
import type { PackageImport } from "../package-stubs.ts";
import type { Fault } from "../problem.ts";
import { suggestAlternative } from "./alternatives.ts";
import { hasPlatformPackages } from "./native.ts";
import type { PackageTree } from "./tree.ts";

/** Matches the entry file of an addon that falls back on JavaScript, as bufferutil's does. */
const FALLS_BACK = /catch\s*(\(\w*\)\s*)?\{[^{}]*\bmodule\.exports\s*=\s*require\(["']\.\.?\//;

/** Addons that packages carry along without needing them. */
const STRAY_ADDON = /(^|\/)(tests?|fixtures|node_modules)\/|fsevents/;

function readManifest(tree: PackageTree, root: string): Record<string, unknown> {
  const manifest = tryParseJson(tree.readText(`${root}/package.json`));
  return isObject(manifest) ? manifest : {};
}

function listNativePackages(tree: PackageTree): Set<string> {
  const native = [...tree.packages].filter(
    ([root, { files }]) =>
      files.has("binding.gyp") ||
      files.keys().some((path) => path.endsWith(".node") && !STRAY_ADDON.test(path)) ||
      hasPlatformPackages(readManifest(tree, root)),
  );
  return new Set(native.map(([root]) => root));
}

/** For each file, the files that it is sure to need: an import in a `try` is left out. */
type Needs = Map<string, Set<string>>;

/** Follows every import that has a fixed path. esbuild does the parsing, and its output is thrown away. */
async function traceImports(tree: PackageTree, entries: string[], isAddon: (path: string) => boolean): Promise<Needs> {
  const needs: Needs = new Map();
  const addNeed = (importer: string, path: string): void =>
    void needs.set(importer, (needs.get(importer) ?? new Set()).add(path));
  const addons = new Map<string, string>();
  function resolve({ importer, path: specifier, kind }: OnResolveArgs): OnResolveResult | undefined {
    if (kind === "entry-point") return { path: specifier, namespace: "tree" };
    const requestKind = kind.startsWith("require") ? "require" : "import";
    const path = orUndefined(() => tree.resolver.resolve(posix.dirname(importer), specifier, requestKind));
    if (path && isAddon(path) && !specifier.includes("..") && !specifier.startsWith("/")) {
      // Left unresolved, an import is reported unless it is in a `try`. Without `..`, it can't find a real file.
      addons.set(`tree:${importer} Could not resolve "${specifier}"`, path);
      return undefined;
    }
    // An `import()` often loads one of several back ends, which the plugin may never choose.
    if (!path || !/\.[cm]?js$/.test(path) || kind === "dynamic-import" || kind === "require-resolve")
      return { external: true };
    addNeed(importer, path);
    return { path, namespace: "tree" };
  }
  const errors = await build({
    entryPoints: entries.map((path, index) => ({ in: path, out: String(index) })),
    plugins: [
      {
        name: "trace",
        setup(bundler) {
          bundler.onResolve({ filter: /(?:)/ }, resolve);
          // Boundary: package -> host. Every file comes from the tree, whatever a computed import leads esbuild to.
          bundler.onLoad({ filter: /(?:)/ }, ({ path }) => {
            const contents = tree.readText(path);
            return { contents, loader: "js", resolveDir: createDeadEndFolder(contents) };
          });
        },
      },
    ],
    ...{ absWorkingDir: "/", outdir: "/", write: false, bundle: true, format: "esm", platform: "neutral" },
    ...{ tsconfigRaw: {}, logLevel: "silent", logLimit: 0 },
  }).then(
    () => [],
    (failure: Partial<BuildFailure>) => failure.errors ?? [],
  );
  for (const { location, text } of errors) {
    const addon = addons.get(`${location?.file} ${text}`);
    if (addon && location) addNeed(location.file.slice("tree:".length), addon);
  }
  return needs;
}

/** Finds a shortest chain of imports from `entry` to an addon. */
function findChain(entry: string, needs: Needs, isAddon: (path: string) => boolean): string[] | undefined {
  const chains = new Map([[entry, [entry]]]);
  for (const [path, chain] of chains) {
    if (isAddon(path)) return chain;
    for (const next of [...(needs.get(path) ?? [])].sort(byName))
      if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  return undefined;
}

/** Returns a fault for each of the plugin's imports that leads to a native addon with no fallback. */
export async function findAddons(tree: PackageTree, imports: PackageImport[]): Promise<Fault[]> {
  const native = listNativePackages(tree);
  if (native.size === 0 || imports.length === 0) return [];
  const fallbacks = new Set<string>();
  const isAddon = (path: string): boolean => {
    const root = tree.findPackageRoot(path);
    if (!native.has(root) || fallbacks.has(root) || path.endsWith(".json")) return false;
    if (FALLS_BACK.test(tree.readText(path))) fallbacks.add(root);
    return !fallbacks.has(root);
  };
  const entries = [...new Set(imports.map(({ path }) => path))].filter(
    (path) => !isAddon(path) && /\.[cm]?js$/.test(path),
  );
  const needs = entries.length > 0 ? await traceImports(tree, entries, isAddon) : new Map();
  return imports
    .toSorted((a, b) => byName(a.place.file, b.place.file) || a.place.line - b.place.line)
    .flatMap(({ path, place }) => {
      const chain = findChain(path, needs, isAddon);
      const addon = chain?.pop();
      if (!chain || !addon) return [];
      const root = tree.findPackageRoot(addon);
      const name = String(readManifest(tree, root).name);
      const steps = [place.file, ...chain.map((file) => tree.describe(file)), tree.describe(root)].join(" -> ");
      const remedy =
        chain.length > 0 ? "Use another package in place of the one that needs it." : suggestAlternative(name);
      const message = `A package can't run in a plugin: ${steps}. It is a native addon. ${remedy}`;
      return [{ code: "unsupported_package", message, ...place }];
    });
}
