import { describeJsonLoss } from "../../base/json-loss.ts";
import { loadLibrary } from "./libraries.ts";
import { listTimersLeftByLoading } from "./timers.ts";

// Runs a plugin's `setup` and keeps what it registered. compile/declare.ts validates that, so little is checked here.

export type Handler = (input: unknown, call: object) => unknown;
type Fields = Record<string, unknown>;

export interface Registrations {
  plugin: Fields;
  tools: { tool: Fields; site: Error }[];
  gates: { tools: unknown; handler: Handler; examples: unknown; site: Error }[];
  subscriptions: { type: unknown; handler: Handler; site: Error }[];
}

export const invalidPlugin = (code: string, message: string): Error =>
  Object.assign(new Error(message), { name: "InvalidPlugin", code });

function requireFunction(value: unknown, what: string): Handler {
  if (typeof value !== "function") throw invalidPlugin("invalid_declaration", `${what} must be a function.`);
  return value as Handler;
}

export async function register(exported: unknown): Promise<Registrations> {
  // The fields are checked because esbuild gives a file with no exports `{}` as its default export.
  if (typeof exported !== "object" || exported === null || !("setup" in exported || "name" in exported)) {
    throw invalidPlugin("no_export", "The plugin has no default export that defines it.");
  }
  const plugin = exported as Fields;
  const found: Registrations = { plugin, tools: [], gates: [], subscriptions: [] };
  let open = true;
  const site = (): Error => {
    if (!open) throw new Error("Tools, gates and subscribers can be registered only while setup runs.");
    return new Error();
  };
  const ctx = {
    tool(tool: Fields): void {
      requireFunction(tool?.run, "A tool's `run`");
      found.tools.push({ tool, site: site() });
    },
    gate(tools: unknown, handler: unknown, examples: unknown): void {
      found.gates.push({ tools, handler: requireFunction(handler, "A gate"), examples, site: site() });
    },
    on(type: unknown, handler: unknown): void {
      found.subscriptions.push({ type, handler: requireFunction(handler, "A subscriber"), site: site() });
    },
  };
  await (requireFunction(plugin.setup, "`setup`") as (ctx: object) => unknown).call(plugin, ctx);
  open = false;
  return found;
}

function createDatabase(path: string, sql: string): Uint8Array {
  try {
    return (loadLibrary("sqlite-image") as typeof import("./lib/sqlite-image.ts")).createImage(sql);
  } catch (error) {
    throw invalidPlugin("invalid_declaration", `The SQL of an example's "${path}" failed: ${(error as Error).message}`);
  }
}

/** Encodes an example's binary files as base64, because JSON has no bytes. */
function withFilesAsJson(example: unknown): unknown {
  const files = (example as Fields | undefined)?.files;
  if (typeof files !== "object" || files === null) return example;
  const encode = (bytes: Uint8Array): object => ({
    base64: (loadLibrary("node/buffer").Buffer as typeof Buffer).from(bytes).toString("base64"),
  });
  const entries = Object.entries(files).map(([path, given]) => {
    const body = typeof given?.sql === "string" ? createDatabase(path, given.sql) : given;
    return [path, body instanceof Uint8Array ? encode(body) : body];
  });
  return { ...(example as Fields), files: Object.fromEntries(entries) };
}

/** Refuses examples that JSON would change: an expected Set, say, would become `{}`, which every object matches. */
function examplesAsJson(given: unknown): { examples?: unknown; examplesFault?: string } {
  const examples = Array.isArray(given) ? given.map(withFilesAsJson) : given;
  const examplesFault = describeJsonLoss(examples, "examples");
  return { examples: examplesFault ? undefined : examples, examplesFault };
}

export function declare({ plugin, tools, gates, subscriptions }: Registrations): object {
  return {
    ...plugin,
    setup: undefined,
    tools: tools.map(({ tool, site }) => ({
      ...tool,
      run: undefined,
      ...examplesAsJson(tool.examples),
      stack: site.stack,
    })),
    gates: gates.map(({ tools, examples, site }) => ({ tools, ...examplesAsJson(examples), stack: site.stack })),
    subscriptions: subscriptions.map(({ type, site }) => ({ type, stack: site.stack })),
    pendingTimers: listTimersLeftByLoading(),
  };
}
