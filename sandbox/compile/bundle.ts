// Bundles a plugin's sources and packages with esbuild, and turns esbuild's errors into faults.
import { type BuildFailure, build, type Message } from "esbuild";
import { formatBytes } from "../../base/bytes.ts";
import type { Bundle } from "../build.ts";
import { MAX } from "../limits.ts";
import { OWN_NAMESPACE } from "../place.ts";
import { keepOnePerImport } from "./gaps.ts";
import { Imports, PACKAGE_NAMESPACE } from "./imports.ts";
import { CompileError, type Fault, throwIfAny } from "./problem.ts";
import { findEntryFile, type Snapshot } from "./snapshot.ts";
import { NODE_SHIMS } from "./stand-ins.ts";
import { FOR_BROWSERS } from "./strategies.ts";

function toFault({ text, location, detail }: Message, snapshot: Snapshot, { graph }: Imports): Fault {
  const problem = text.replace(/(?<=^No matching export in ").*?(?=" for)/, graph.describe);
  if (location?.file.startsWith(`${PACKAGE_NAMESPACE}:`)) return graph.explainBundlerError(location.file, problem);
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
export async function bundle(
  snapshot: Snapshot,
  imports = new Imports(snapshot, undefined, FOR_BROWSERS),
): Promise<Bundle> {
  const { prelude, define } = imports.strategy.target === "node" ? NODE_SHIMS : { prelude: "", define: {} };
  const { outputFiles, metafile } = await build({
    stdin: { contents: 'import * as plugin from "entry"; __rho.define(plugin);' },
    plugins: [imports.plugin],
    absWorkingDir: "/",
    outfile: "/bundle.js",
    write: false,
    bundle: true,
    format: "esm",
    // With "browser", esbuild would replace `process.env.NODE_ENV` with a value of its own.
    platform: "neutral",
    metafile: true,
    target: "node24",
    tsconfigRaw: {},
    define: { "import.meta": "{}", ...define },
    sourcemap: "external",
    sourcesContent: false,
    logLevel: "silent",
    banner: { js: `globalThis.__rhoPlugin = async (__rho) => { "use strict";${prelude}` },
    footer: { js: "}; undefined;" },
  }).catch((error: Error | BuildFailure) => {
    if (!("errors" in error)) throw error;
    const faults = error.errors.slice(0, 10).map((message) => toFault(message, snapshot, imports));
    throw new CompileError(...keepOnePerImport(faults));
  });
  throwIfAny(keepOnePerImport(imports.graph.findBundledGaps(metafile)));
  const text = (ending: string): string => outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? "";
  const code = text(".js");
  if (Buffer.byteLength(code) > MAX.bundleBytes) {
    const message = `Bundled, the plugin is over the limit of ${formatBytes(MAX.bundleBytes)}. Import less.`;
    throw new CompileError({ code: "too_large", message, file: findEntryFile(snapshot), line: 1 });
  }
  return { code, map: text(".map") };
}
