// Bundles a plugin's own code with esbuild, and turns esbuild's errors into faults.
import { type BuildFailure, build, type Message } from "esbuild";
import { formatBytes } from "../../base/bytes.ts";
import type { Bundle } from "../build.ts";
import { MAX } from "../limits.ts";
import { OWN_NAMESPACE } from "../place.ts";
import { BUILD_ROOT } from "../protocol.ts";
import { FILE_SCOPE } from "./file-scope.ts";
import { Imports } from "./imports.ts";
import { toVirtualPath } from "./own-files.ts";
import { STUB_NAMESPACE } from "./package-stubs.ts";
import { CompileError, type Fault } from "./problem.ts";
import { findEntryFile, type Snapshot } from "./snapshot.ts";

/** Matches esbuild's name for a package's stub. Its group is the name of the package's file. */
const STUB = new RegExp(`${STUB_NAMESPACE}:(\\S+) [^"]*`);

function toFault({ text, location, detail }: Message, snapshot: Snapshot): Fault {
  const problem = text.replace(STUB, "$1").replace(`"${OWN_NAMESPACE}:`, '"');
  const own = location?.file.startsWith(`${OWN_NAMESPACE}:`) ? location : undefined;
  const file = own?.file.slice(OWN_NAMESPACE.length + 1) ?? findEntryFile(snapshot);
  const place = { file, line: own?.line ?? 1 };
  if (typeof detail === "string") return { code: detail, message: text, ...place };
  if (/^No matching export .* for import "default"$/.test(text)) {
    return { code: "bad_import", message: `${problem}. Import names from it, or use import * as.`, ...place };
  }
  if (/^(No matching export|Could not resolve)/.test(text)) {
    return { code: "bad_import", message: `${problem}. Import a name that is exported, by a fixed path.`, ...place };
  }
  return { code: "syntax_error", message: `${text}. Correct the syntax and propose again.`, ...place };
}

/** The bundle is one script. Running it defines the async function `__rhoPlugin`, which the guest then calls. */
export async function bundle(snapshot: Snapshot, imports = new Imports(snapshot)): Promise<Bundle> {
  // esbuild leaves a `require` of a computed path to this function.
  const entry = JSON.stringify(BUILD_ROOT + toVirtualPath(findEntryFile(snapshot)));
  const computedRequire = `const require = (id) => __rho.loader().createRequire(${entry})(id);`;
  const { outputFiles } = await build({
    stdin: { contents: 'import * as plugin from "entry"; __rho.define(plugin);' },
    plugins: [imports.plugin],
    absWorkingDir: "/",
    outfile: "/bundle.js",
    write: false,
    bundle: true,
    format: "esm",
    // With "browser", esbuild would replace `process.env.NODE_ENV` with a value of its own.
    platform: "neutral",
    target: "node24",
    tsconfigRaw: {},
    jsx: "automatic",
    define: { ...FILE_SCOPE, self: "globalThis" },
    sourcemap: "external",
    sourcesContent: false,
    logLevel: "silent",
    banner: { js: `globalThis.__rhoPlugin = async (__rho) => { "use strict"; ${computedRequire}` },
    footer: { js: "}; undefined;" },
  }).catch((error: Error | BuildFailure) => {
    if (!("errors" in error)) throw error;
    throw new CompileError(...error.errors.map((message) => toFault(message, snapshot)));
  });
  const text = (ending: string): string => outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? "";
  const code = text(".js");
  if (Buffer.byteLength(code) > MAX.bundleBytes) {
    const message = `Bundled, the plugin is over the limit of ${formatBytes(MAX.bundleBytes)}. Import less.`;
    throw new CompileError({ code: "too_large", message, file: findEntryFile(snapshot), line: 1 });
  }
  return { code, map: text(".map") };
}
