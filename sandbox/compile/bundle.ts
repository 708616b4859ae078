import { isBuiltin } from "node:module";
import { posix } from "node:path";
import { type BuildFailure, build, type Loader, type Message, type OnResolveResult, type Plugin } from "esbuild";
import type { Bundle, Sources } from "../build.ts";
import { MODULES } from "../guest/manifest.ts";
import { OWN_NAMESPACE } from "../host/place.ts";
import { formatBytes, MAX } from "../limits.ts";
import { missingModule } from "./missing.ts";
import { type Fault, Refusal } from "./problem.ts";
import { entryOf, type Snapshot, TEXT_FILE } from "./snapshot.ts";

// Left to itself esbuild reads whatever an import, a tsconfig or a source map comment names. Here every path is
// answered from the snapshot, in a namespace that has no folder on disk.

/** A module that the guest provides when the bundle asks for it. */
const GUEST_NAMESPACE = "guest";

const refuse = (text: string): OnResolveResult => ({ errors: [{ text, detail: "bad_import" }] });

function resolveOwn(sources: Sources, importer: string, specifier: string): OnResolveResult {
  const path = posix.join(posix.dirname(importer), specifier).replace(/\/$/, "").normalize("NFC");
  const candidates = [path, path.replace(/\.([cm]?)js$/, ".$1ts")].concat(
    [".ts", ".js", ".json", "/index.ts", "/index.js"].map((end) => path + end),
  );
  const found = candidates.find((candidate) => Object.hasOwn(sources, candidate));
  if (found && !specifier.startsWith("/")) return { path: found, namespace: OWN_NAMESPACE };
  const remedy = importer.includes("/")
    ? "A plugin can import only files in its own folder."
    : "To have several files, make the plugin a folder with an index.ts, and put them in it.";
  return refuse(`"${specifier}" is not one of this plugin's files. ${remedy}`);
}

function resolveBare(specifier: string): OnResolveResult {
  if (specifier === "rho:plugin") return { path: specifier, namespace: GUEST_NAMESPACE };
  if (isBuiltin(specifier)) {
    const name = specifier.replace(/^node:/, "");
    if (Object.hasOwn(MODULES, name)) return { path: `node:${name}`, namespace: GUEST_NAMESPACE };
    return refuse(missingModule(name));
  }
  return refuse(`"${specifier}" can't be imported. A plugin imports "rho:plugin", Node modules and its own files.`);
}

function loaderOf(path: string): Loader {
  if (TEXT_FILE.test(path)) return "text";
  return path.endsWith(".json") ? "json" : path.endsWith("ts") ? "ts" : "js";
}

const fromSnapshot = (snapshot: Snapshot): Plugin => ({
  name: "snapshot",
  setup(bundler) {
    const { sources } = snapshot;
    bundler.onResolve({ filter: /(?:)/ }, ({ path, importer, namespace }) => {
      if (namespace !== OWN_NAMESPACE) return { path: entryOf(snapshot), namespace: OWN_NAMESPACE };
      return /^\.{0,2}\/|^\.{1,2}$/.test(path) ? resolveOwn(sources, importer, path) : resolveBare(path);
    });
    bundler.onLoad({ filter: /(?:)/, namespace: GUEST_NAMESPACE }, ({ path }) => ({
      contents: `module.exports = __rho.require(${JSON.stringify(path)});`,
    }));
    bundler.onLoad({ filter: /(?:)/, namespace: OWN_NAMESPACE }, ({ path }) => {
      const loader = loaderOf(path);
      const text = sources[path] ?? "";
      return { loader, contents: loader === "text" || loader === "json" ? text : withoutSourceMap(text) };
    });
  },
});

/** A source map of the plugin's own could send an error to any line, or name a file to read. */
const withoutSourceMap = (code: string): string =>
  code.replace(/^(\s*\/[/*])[#@] sourceMappingURL=/gm, "$1  sourceMappingURL ");

function faultOf({ text, location, detail }: Message): Fault {
  const own = location?.file.startsWith(`${OWN_NAMESPACE}:`) ? location : undefined;
  const place = own && { file: own.file.slice(OWN_NAMESPACE.length + 1), line: own.line };
  if (typeof detail === "string") return { code: detail, message: text, ...place };
  if (text.startsWith("No matching export") || text.startsWith("Could not resolve")) {
    const message = `${text.replaceAll(`"${OWN_NAMESPACE}:`, '"')}. Import a name that is exported, by a fixed path.`;
    return { code: "bad_import", message, ...place };
  }
  return { code: "syntax_error", message: `${text}. Correct the syntax and propose again.`, ...place };
}

/** The bundle is one script, which leaves an async function for the guest to call. */
export async function bundle(snapshot: Snapshot): Promise<Bundle> {
  const { outputFiles } = await build({
    stdin: { contents: 'import * as plugin from "entry"; __rho.define(plugin);' },
    plugins: [fromSnapshot(snapshot)],
    absWorkingDir: "/",
    outfile: "/bundle.js",
    write: false,
    bundle: true,
    format: "esm",
    platform: "browser",
    target: "node24",
    tsconfigRaw: {},
    define: { "import.meta": "{}" },
    sourcemap: "external",
    sourcesContent: false,
    logLevel: "silent",
    banner: { js: 'globalThis.__rhoPlugin = async (__rho) => { "use strict";' },
    footer: { js: "}; undefined;" },
  }).catch((error: Error | BuildFailure) => {
    throw "errors" in error ? new Refusal(...error.errors.slice(0, 10).map(faultOf)) : error;
  });
  const text = (ending: string): string => outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? "";
  const code = text(".js");
  if (Buffer.byteLength(code) > MAX.bundleBytes) {
    const message = `Bundled, the plugin is over the limit of ${formatBytes(MAX.bundleBytes)}. Import less.`;
    throw new Refusal({ code: "too_large", message, file: entryOf(snapshot) });
  }
  return { code, map: text(".map") };
}
