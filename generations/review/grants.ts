import { braceExpand } from "minimatch";
import { BUILT_IN_TOOLS } from "../../kernel/built-in-tools.ts";
import type { Declaration } from "../../sandbox/build.ts";
import { compileGlob } from "../../sandbox/effects/files/globs.ts";
import { allowsEndpoint, isPrivateAddress, parseHostEntry } from "../../sandbox/effects/http/hosts.ts";
import { DEFAULT_LIMITS, programMemoryMb } from "../../sandbox/limits.ts";

/** The value of a grant that a built-in tool gives. No plugin can declare it as a glob, a host or a program. */
const EVERYWHERE = "/*";

/** One thing that a plugin is allowed. Gates, subscriptions and raised limits count. */
export interface Grant {
  kind: "read" | "write" | "net" | "secret" | "exec" | "tool" | "gate" | "event" | "timeoutMs" | "memoryMb";
  value: string;
  /** For a secret, the host that it may be sent to. */
  host?: string;
  /** For a program, the memory that it may use. */
  programMb?: number;
  /** The tool whose own permission this is, when the plugin has it by calling that tool. */
  through?: string;
}

type Granted = Pick<Declaration, "permissions" | "limits" | "gates" | "subscriptions">;

/** The plugin that provides a tool, among those of the same generation. */
export type ProviderOf = (tool: string) => Granted | undefined;

function effectGrants({ permissions: { read, write, net, secrets, exec, tools }, limits }: Granted): Grant[] {
  const each = (kind: Grant["kind"], values: string[]): Grant[] => values.map((value) => ({ kind, value }));
  return [
    ...each("read", read),
    ...each("write", write),
    ...each("net", net),
    ...Object.entries(secrets).flatMap(([value, hosts]) =>
      hosts.map((host): Grant => ({ kind: "secret", value, host })),
    ),
    ...exec.map((value): Grant => ({ kind: "exec", value, programMb: programMemoryMb(limits.memoryMb) })),
    ...each("tool", tools),
  ];
}

export function grantsOf(plugin: Granted | undefined, providerOf: ProviderOf = () => undefined): Grant[] {
  if (!plugin) return [];
  const grants = effectGrants(plugin);
  const reached = new Set(plugin.permissions.tools);
  for (const through of reached) {
    // Even while a plugin holds the name: the built-in takes over when that plugin goes, with no review of its callers.
    for (const kind of BUILT_IN_TOOLS.get(through)?.powers ?? []) grants.push({ kind, value: EVERYWHERE, through });
    const provider = providerOf(through);
    for (const grant of provider ? effectGrants(provider) : []) {
      if (grant.kind === "tool") reached.add(grant.value);
      else grants.push({ ...grant, through });
    }
  }
  for (const value of new Set(plugin.gates.flatMap(({ tools }) => tools))) grants.push({ kind: "gate", value });
  for (const value of new Set(plugin.subscriptions.map(({ type }) => type))) grants.push({ kind: "event", value });
  for (const kind of ["timeoutMs", "memoryMb"] as const) {
    if (plugin.limits[kind] > DEFAULT_LIMITS[kind]) grants.push({ kind, value: String(plugin.limits[kind]) });
  }
  return grants;
}

/** Whether `wide` matches every path that `narrow` does. Where that is hard to tell, the answer is no. */
function globCovers(wide: string, narrow: string): boolean {
  if (wide === narrow) return true;
  if (/[[\\]/.test(narrow)) return false; // A class or an escape can spell a leading dot.
  const folder = /^([^*?[{\\]+\/)?\*\*$/.exec(wide);
  return braceExpand(narrow).every((one) => {
    if (!/[*?]/.test(one)) return compileGlob(wide).match(one);
    const prefix = folder?.[1] ?? "";
    return folder !== null && one.startsWith(prefix) && !/(^|\/)\./.test(one.slice(prefix.length));
  });
}

export const globsAdded = (before: string[], after: string[]): string[] =>
  after.filter((wanted) => !before.some((held) => globCovers(held, wanted)));

function hostCovers(wide = "", narrow = ""): boolean {
  const endpoint = parseHostEntry(narrow);
  return endpoint !== undefined && allowsEndpoint([wide], endpoint);
}

function covers(held: Grant, wanted: Grant): boolean {
  // A tool lets its caller do only what that tool does, which is less than having the permission.
  if (held.kind !== wanted.kind || (held.through !== undefined && held.through !== wanted.through)) return false;
  if (held.value === EVERYWHERE || wanted.value === EVERYWHERE) return held.value === wanted.value;
  switch (held.kind) {
    case "read":
    case "write":
      return globCovers(held.value, wanted.value);
    case "net":
      return hostCovers(held.value, wanted.value);
    case "secret":
      return held.value === wanted.value && hostCovers(held.host, wanted.host);
    case "exec":
      return held.value === wanted.value && (held.programMb ?? 0) >= (wanted.programMb ?? 0);
    case "timeoutMs":
    case "memoryMb":
      return Number(held.value) >= Number(wanted.value);
    default:
      return held.value === wanted.value;
  }
}

/** Those of `after` that `before` didn't allow. */
export const grantsAdded = (before: Grant[], after: Grant[]): Grant[] =>
  after.filter((wanted) => !before.some((held) => covers(held, wanted)));

const EVENT_WORDS: Record<string, string> = {
  "tool.start": "see the input of every tool call (tool.start)",
  "tool.end": "see how every tool call ends (tool.end)",
};

const WORDS: Record<Grant["kind"], (grant: Grant) => string> = {
  read: ({ value }) => `read ${value}`,
  write: ({ value }) => `write ${value}`,
  net: ({ value }) => `reach ${value} over the network`,
  secret: ({ value, host }) => `send the secret ${value} to ${host}`,
  exec: ({ value, programMb }) =>
    `run the program ${value}, which can use ${programMb} MB and read the project, but no file of keys unless granted`,
  tool: ({ value }) => `call the tool ${value}`,
  gate: ({ value }) => `see and veto every call of ${value} (a gate)`,
  event: ({ value }) => EVENT_WORDS[value] ?? `run when a generation is activated (${value})`,
  timeoutMs: ({ value }) => `run for up to ${value} ms a call (timeoutMs)`,
  memoryMb: ({ value }) => `use up to ${value} MB of memory (memoryMb)`,
};

const UNBOUNDED: Partial<Record<Grant["kind"], { words: string; risk: string }>> = {
  read: { words: "read the whole project", risk: "that includes most hidden files" },
  write: { words: "write anywhere in the project", risk: "it could change code that you run later" },
  net: { words: "reach the web", risk: "it picks what is sent" },
  exec: { words: "run any command", risk: "the plugin picks the command" },
};

const unbounded = ({ kind, value }: Grant): (typeof UNBOUNDED)[Grant["kind"]] =>
  value === EVERYWHERE ? UNBOUNDED[kind] : undefined;

/** Completes "It may ...". */
export const describeGrant = (grant: Grant): string =>
  (unbounded(grant)?.words ?? WORDS[grant.kind](grant)) + (grant.through ? `, through ${grant.through}` : "");

const spansProject = (glob: string): boolean => braceExpand(glob).some((one) => /^[*?]/.test(one));
const namesDotFile = (glob: string): boolean => /(^|[/{,])\[?\\?\./.test(glob);

/** Why this grant deserves a second look, if it does. */
export function riskOf(grant: Grant): string | undefined {
  const { kind, value } = grant;
  if (value === EVERYWHERE) return unbounded(grant)?.risk;
  switch (kind) {
    case "read":
      if (namesDotFile(value)) return "hidden files often hold keys";
      return /^\*\*(\/\*)?$/.test(value) ? "that is the whole project" : undefined;
    case "write":
      if (namesDotFile(value)) return "other programs take their settings from hidden files";
      return spansProject(value) || /(^|\/)(package\.json|Makefile)$/.test(value)
        ? "it could change code that you run later"
        : undefined;
    case "net": {
      const host = parseHostEntry(value)?.host ?? "";
      if (host.startsWith("*.")) return "that is any host under the name";
      return isPrivateAddress(host) || host === "localhost" ? "that is this machine or its network" : undefined;
    }
    case "secret":
      return "it acts as you there";
    case "exec":
      return "the plugin picks its arguments";
    case "gate":
      return "it sees their input and can block them";
    case "event":
      return value === "tool.start" ? "it sees other tools' data" : undefined;
    default:
      return undefined;
  }
}

/** What these grants allow together that none allows alone. */
export function riskyPairs(grants: Grant[]): string[] {
  const has = (kind: Grant["kind"], value?: string): boolean =>
    grants.some((grant) => grant.kind === kind && (value === undefined || grant.value === value));
  if (!has("net")) return [];
  return [
    (has("read") || has("exec")) && "It reads files and reaches the network, so it could send them out.",
    (has("gate") || has("event", "tool.start")) &&
      "It sees other tools' input and reaches the network, so it could send that out.",
    has("write") && "It reaches the network and writes files, so a server could decide what they hold.",
  ].filter((pair) => pair !== false);
}
