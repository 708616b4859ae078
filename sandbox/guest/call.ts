import type { Json } from "../../base/json.ts";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { log, markExpected, note, notePlaceholder, perform, performSync } from "./bridge.ts";

const { parse, stringify } = JSON;

function asString(value: unknown, what: string): string {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string, not ${typeof value}.`);
  return value;
}

function requireJson(value: unknown, name: string, refusal: string): void {
  const loss = describeJsonLoss(value, name);
  if (loss) throw new TypeError(`${refusal}: ${loss}`);
}

const storage = {
  async get(key: string): Promise<unknown> {
    const { payload } = await perform({ op: "storage.get", key: asString(key, "A storage key") });
    return payload === undefined ? undefined : parse(payload as string);
  },
  /** A bad value throws synchronously, so that the plugin notices even if it doesn't await the write. */
  set(key: string, value: unknown): Promise<void> {
    requireJson(value, "value", `${stringify(asString(key, "A storage key"))} can't be stored`);
    return perform({ op: "storage.set", key }, stringify(value) ?? "null").then(() => undefined);
  },
  async delete(key: string): Promise<void> {
    await perform({ op: "storage.delete", key: asString(key, "A storage key") });
  },
  async list(prefix = ""): Promise<unknown> {
    return (await perform({ op: "storage.list", prefix: asString(prefix, "A prefix") })).value;
  },
  async entries(prefix = ""): Promise<unknown> {
    return parse((await perform({ op: "storage.entries", prefix: asString(prefix, "A prefix") })).payload as string);
  },
};

async function exec(
  program: string,
  args: string[] = [],
  { cwd, stdin }: { cwd?: string; stdin?: string | Uint8Array } = {},
): Promise<unknown> {
  asString(program, "A program");
  const effect = { op: "exec", program, args: args.map(String), cwd } as const;
  const { notice, ...result } = (await perform<{ notice?: string }>(effect, stdin)).value;
  if (notice) log("warn", notice);
  return result;
}

async function tool(name: string, input: Json = {}): Promise<unknown> {
  requireJson(input, "input", `${asString(name, "A tool's name")} can't be called`);
  return (await perform({ op: "tool", name, input })).value;
}

function secret(name: string): unknown {
  const { value } = performSync({ op: "secret", name: asString(name, "A secret's name") });
  notePlaceholder(name);
  return value;
}

const secretValue = (name: string): unknown =>
  performSync({ op: "secretValue", name: asString(name, "A secret's name") }).value;
const progress = (message: unknown): void => note({ type: "progress", text: String(message) });

/** Creates the `call` object that a tool, a gate or a subscriber receives, and a function that aborts its signal. */
export function createCall(isTool: boolean): { call: object; abort(): void } {
  let controller: AbortController | undefined; // Lazy, so most calls don't load the AbortController code.
  const getController = (): AbortController => (controller ??= new AbortController());
  return {
    call: {
      storage,
      exec,
      secret,
      secretValue,
      progress,
      tool: isTool ? tool : undefined,
      get signal(): AbortSignal {
        return getController().signal;
      },
    },
    abort: () => getController().abort(markExpected(new DOMException("The call was cancelled.", "AbortError"))),
  };
}
