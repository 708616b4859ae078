// Works out rho's new entry in a client's settings from the old one. Nothing here touches a file.
import { isDeepStrictEqual } from "node:util";
import type { Client } from "./clients.ts";
import { isTable, type Table, UnusableFile } from "./format.ts";
import type { Launch } from "./launch.ts";

/** Matches the first argument that is for rho, not for the `node` or `npx` that starts it. */
const OWN_ARGUMENT = /^(mcp$|-C|--(directory|plugins|safe|unconfined)\b)/;

export interface Change {
  path: string[];
  value: unknown;
}

function ownArguments({ command, args, url }: Table): string[] {
  if (url !== undefined) throw new UnusableFile('its server "rho" is reached by a URL');
  if (command === undefined && args === undefined) return ["mcp"];
  if (!Array.isArray(args) || !args.includes("mcp") || !args.every((arg) => typeof arg === "string")) {
    throw new UnusableFile('its server "rho" runs something other than `rho mcp`');
  }
  return args.slice(args.findIndex((arg) => OWN_ARGUMENT.test(arg)));
}

function mergeArguments(old: Table, { prefix, options }: Launch, switches: string[]): string[] {
  const args = ownArguments(old);
  for (const [flag, value] of options) {
    // An existing `-C` is the user's choice, and is kept. An existing `--plugins` yields to the one just given.
    if (flag === "-C" && args.some((arg) => /^(-C|--directory)/.test(arg))) continue;
    const at = args.findIndex((arg) => arg === flag || arg.startsWith(`${flag}=`));
    if (at < 0) args.push(flag, value);
    else args.splice(at, args[at] === flag ? 2 : 1, flag, value);
  }
  return [...prefix, ...args, ...switches.filter((flag) => !args.includes(flag))];
}

/** Replaces only how rho is started. The user's other fields, variables and flags are kept. */
export function buildEntry(client: Client, launch: Launch, switches: string[], old: Table = {}): Table {
  if (old.env !== undefined && !isTable(old.env))
    throw new UnusableFile('the env of its server "rho" is not a set of names');
  const { type, ...defaults } = client.defaults;
  const started = {
    command: launch.command,
    args: mergeArguments(old, launch, switches),
    ...(Object.keys(launch.env).length > 0 && { env: { ...old.env, ...launch.env } }),
  };
  return { ...(type !== undefined && { type }), ...started, ...defaults, ...old, ...started };
}

/** Finds the fewest values to set so that `old` becomes `wanted`. `wanted` must have every key of `old`. */
export function findChanges(old: unknown, wanted: unknown, path: string[]): Change[] {
  if (!isTable(old) || !isTable(wanted)) return isDeepStrictEqual(old, wanted) ? [] : [{ path, value: wanted }];
  return Object.entries(wanted).flatMap(([key, value]) => findChanges(old[key], value, [...path, key]));
}
