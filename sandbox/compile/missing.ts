import { MODULES } from "../guest/manifest.ts";

// The messages for an author whose code uses something that the guest doesn't have.

const USE_FETCH = "Use fetch, with the host in permissions.net.";
const ONE_THREAD = "A plugin has one thread: do the work in run.";
const FROM_ROOT = "Use paths from the project's root, or import a file of the plugin's own.";

const ALTERNATIVES: Record<string, string> = {
  http2: USE_FETCH,
  dgram: 'There is no UDP. Use node:net, with "HOST:PORT" in permissions.net.',
  worker_threads: ONE_THREAD,
  cluster: ONE_THREAD,
  sqlite: "Use call.storage.",
  module: "Use import.",
  require: "Use import.",
  __dirname: FROM_ROOT,
  __filename: FROM_ROOT,
  XMLHttpRequest: USE_FETCH,
  EventSource: USE_FETCH,
  Worker: ONE_THREAD,
  localStorage: "Use call.storage.",
  document: "To read HTML, list the linkedom package in the plugin's package.json.",
  DOMParser: "To read HTML, list the linkedom package in the plugin's package.json.",
  window: "Use globalThis.",
};

const NO_EXIT = "Return, or throw a ToolError.";
const MEMBER_ALTERNATIVES = new Map([
  ["os.tmpdir", "Keep scratch data in memory, or in a folder of the project that permissions.write covers."],
  ["os.homedir", "No file outside the project can be reached. Use paths from the project's root."],
  ["process.exit", NO_EXIT],
  ["process.exitCode", NO_EXIT],
  ["process.abort", NO_EXIT],
  ["process.chdir", "Join paths with node:path, or give call.exec a cwd."],
  ["process.stdin", "Take input through the tool's parameters."],
  ["process.uptime", "Use performance.now()."],
]);

const findAlternative = (name: string): string | undefined =>
  Object.hasOwn(ALTERNATIVES, name) ? ALTERNATIVES[name] : undefined;

export function missingModule(name: string): string {
  const available = `The Node modules that they have: ${Object.keys(MODULES).sort().join(", ")}.`;
  return `Plugins don't have node:${name}. ${findAlternative(name.split("/")[0] ?? name) ?? available}`;
}

export const missingGlobal = (name: string): string =>
  `Plugins don't have the global ${name}. ${findAlternative(name) ?? "Declare or import it, or do without."}`;

export const missingMeta = (name: string): string =>
  `Plugins don't have import.meta.${name}: a build has no folder. ${FROM_ROOT}`;

export function missingMember(module: string, member: string, available: readonly string[]): string {
  const rest = `They have: ${available.filter((name) => name !== "default").join(", ")}.`;
  const specifier = module.includes(":") ? module : `node:${module}`;
  return `Plugins don't have ${member} of ${specifier}. ${MEMBER_ALTERNATIVES.get(`${module}.${member}`) ?? rest}`;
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
