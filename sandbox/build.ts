import { hash } from "node:crypto";
import { byName } from "../base/text.ts";
import type { Limits } from "./limits.ts";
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
}

/** One compiled plugin. A build never changes. */
export interface Build {
  id: string;
  sourceHash: string;
  sources: Sources;
  bundle: Bundle;
  declaration: Declaration;
}

/** What the sandbox needs to run a build. `bundle` is called only to load a new isolate, or to find an error's line. */
export interface Runnable {
  id: string;
  declaration: Pick<Declaration, "name" | "permissions" | "limits"> & Partial<Pick<Declaration, "tools">>;
  bundle(): Bundle;
}

export const toRunnable = ({ id, declaration, bundle }: Build): Runnable => ({ id, declaration, bundle: () => bundle });

const sha256 = (...parts: unknown[]): string => hash("sha256", JSON.stringify(parts));

export const hashSources = (sources: Sources): string =>
  sha256(...Object.entries(sources).sort(([a], [b]) => byName(a, b)));

export const hashBundle = ({ code, map }: Bundle): string => sha256(code, map);

/** The id is a hash of hashes, so that a declaration can be verified without reading the bundle. */
export const buildId = (sourceHash: string, bundleHash: string, declarationJson: string): string =>
  sha256(sourceHash, bundleHash, declarationJson);
