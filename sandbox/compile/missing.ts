// The messages for an author whose code names something that the guest doesn't have. sandbox/unavailable.ts has those
// for what it has but can't do.
import { explainUnavailable } from "../unavailable.ts";

const USE_FETCH = "Use fetch, with the host in permissions.net.";
const USE_STORAGE = "Use call.storage.";
const USE_LINKEDOM = "To read HTML, list the linkedom package in the plugin's package.json.";

const ALTERNATIVES: ReadonlyMap<string, string> = new Map([
  ["XMLHttpRequest", USE_FETCH],
  ["EventSource", `${USE_FETCH} A response's body streams, so read the events from it.`],
  ["Worker", "A plugin has one thread: do the work in run."],
  ["localStorage", USE_STORAGE],
  ["sessionStorage", USE_STORAGE],
  ["indexedDB", USE_STORAGE],
  ["document", USE_LINKEDOM],
  ["DOMParser", USE_LINKEDOM],
  ["window", "Use globalThis."],
  ["module", "Use export."],
  ["exports", "Use export."],
]);

/** Only Node's private and experimental modules are missing. */
export const missingModule = (name: string): string =>
  `Plugins don't have node:${name}. Use one of Node's public modules, such as node:stream or node:http.`;

export const missingGlobal = (name: string): string =>
  `Plugins don't have the global ${name}. ${ALTERNATIVES.get(name) ?? "Declare or import it, or do without."}`;

export function missingMember(module: string, member: string, available: readonly string[]): string {
  const specifier = module.includes(":") ? module : `node:${module}`;
  const names = available.filter((name) => name !== "default" && !explainUnavailable(module, name));
  return `Plugins don't have ${member} of ${specifier}. They have: ${names.join(", ")}.`;
}

export const parsePackageName = (specifier: string): string => /^(@[^/]+\/)?[^/]*/.exec(specifier)?.[0] ?? specifier;

export function missingPackage(specifier: string, plugin: string, isFolder: boolean): string {
  const name = parsePackageName(specifier);
  if (!/^(@[\w.-]+\/)?\w[\w.-]*$/.test(name)) {
    return `"${specifier}" can't be imported. A plugin imports "rho:plugin", Node modules, its own files and its packages.`;
  }
  const problem = `The package ${name} is not among this plugin's dependencies.`;
  if (/^(@sinclair\/)?typebox$|^rho(-runtime)?$/.test(name)) return `${problem} Import from "rho:plugin" instead.`;
  const listing = `in ${plugin}/package.json, like { "dependencies": { "${name}": "latest" } }.`;
  return `${problem} ${isFolder ? "List it" : `Move the plugin to ${plugin}/index.ts, and list the package`} ${listing}`;
}
