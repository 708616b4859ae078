import { hash } from "node:crypto";
import { byName } from "../base/text.ts";
import { type Limits, MAX } from "./limits.ts";
import type { FileIndex } from "./modules/stored-files.ts";
import type { Permissions } from "./permissions.ts";

/** The version of the plugin contract, which `requires.rho` is checked against. */
export const CONTRACT_VERSION = "1.0.0";

export const PLUGIN_EVENTS = ["tool.start", "tool.end", "generation.activated"] as const;
export type PluginEvent = (typeof PLUGIN_EVENTS)[number];

/** What `setup` registered. rho lists and enforces only this, so listing tools runs no plugin code. */
export interface Declaration {
  name: string;
  version: string;
  description: string;
  permissions: Permissions;
  limits: Limits;
  requires: Record<string, string>;
  tools: { name: string; description: string; parameters: object; screen?: true }[];
  gates: { tools: string[] }[];
  subscriptions: { type: PluginEvent }[];
  /** The npm packages that were installed for the bundle, sorted. */
  packages: Package[];
  /** How many examples passed. */
  examples: number;
  /** False if its code shows that it never writes its storage. An older build doesn't say, so it may. */
  writesStorage?: boolean;
}

export interface Package {
  name: string;
  version: string;
  integrity: string;
  /** Set only if the build has several versions of the package: who asked for this one, as `glob@9.0.0 > minimatch`. */
  usedBy?: string[];
}

/** A plugin's files as text, by path from the plugins folder. */
export type Sources = Record<string, string>;

export interface Bundle {
  code: string;
  /** A source map, as JSON text. */
  map: string;
  /** Where the files are that the code loads and reads as it runs: its packages', and its own. */
  files?: FileIndex;
}

/** One compiled plugin. A build never changes. */
export interface Build {
  id: string;
  sourceHash: string;
  sources: Sources;
  bundle: Bundle;
  /** The chunks that `bundle.files` lists, by hash. */
  chunks?: ReadonlyMap<string, Uint8Array>;
  declaration: Declaration;
}

/** What the sandbox needs to run a build. `bundle` is called only to load a new isolate, or to find an error's line. */
export interface Runnable {
  id: string;
  declaration: Pick<Declaration, "name" | "permissions" | "limits"> & Partial<Pick<Declaration, "tools" | "packages">>;
  bundle(): Bundle;
  /** Returns nothing unless the chunk is one of this build's. */
  readChunk?(hash: string): Uint8Array | undefined;
}

export const toRunnable = ({ id, declaration, bundle, chunks }: Build): Runnable => ({
  id,
  declaration,
  bundle: () => bundle,
  readChunk: (hash) => chunks?.get(hash),
});

export const findLoadLimitMs = ({ files }: Bundle): number => (files ? MAX.loadWithFilesMs : MAX.loadMs);

/** Hides the signs by which packages detect Node. */
const AS_IN_A_BROWSER =
  "{ const { process } = globalThis; process.browser = true; " +
  "delete process.versions.node; delete process.release; delete process[Symbol.toStringTag]; }";

/**
 * The script that a guest runs. A stored build that has packages but no files has their builds for browsers in its
 * bundle, without the code that they would run in Node. It was approved that way, so it must not see Node.
 */
export function toScript({ code, files }: Bundle, { packages = [] }: Runnable["declaration"]): string {
  return files || packages.length === 0 ? code : code.replace('"use strict";', `$& ${AS_IN_A_BROWSER}`);
}

const sha256 = (...parts: unknown[]): string => hash("sha256", JSON.stringify(parts));

export const hashSources = (sources: Sources): string =>
  sha256(...Object.entries(sources).sort(([a], [b]) => byName(a, b)));

export const hashBundle = ({ code, map, files }: Bundle): string =>
  files ? sha256(code, map, files) : sha256(code, map);

export const hashChunk = (chunk: Uint8Array): string => hash("sha256", chunk);

/** The id is a hash of hashes, so that a declaration can be verified without reading the bundle. */
export const buildId = (sourceHash: string, bundleHash: string, declarationJson: string): string =>
  sha256(sourceHash, bundleHash, declarationJson);
