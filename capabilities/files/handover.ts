// Lets another built-in tool, such as `generate_image`, reach a file through a nested call of `read` or `write`, so
// that the caller's list of tools, the gates, the file rules and the audit log all apply. The bytes are passed through
// a WeakMap, not in the call's input or output, so neither the log nor a model receives them.

import { findCaller } from "../../agent/loop/callers.ts";
import { denied, toError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Call, Context } from "../../kernel/capability.ts";

interface Handover {
  /** Receives the bytes that were read. */
  onRead?(bytes: Buffer): void;
  /** Produces the bytes to write. It runs only once the path is known to be allowed. */
  produce?(): Promise<Buffer>;
}

export type NamedBytes = { name: string; data: Buffer };

const handovers = new WeakMap<Call, Handover>();

export const findHandover = (call: Call): Handover => handovers.get(call) ?? {};

async function callFileTool(ctx: Context, call: Call, tool: string, input: Json, handover: Handover): Promise<Json> {
  if (ctx.tools().find(({ name }) => name === tool)?.owner !== "files")
    throw denied(`This needs rho's own ${tool} tool, which is not loaded.`, "Name no file.");
  const onCreated = (nested: Call): void => void handovers.set(nested, handover);
  const result = await (findCaller(call)?.ctx ?? ctx).call(tool, input, { parent: call, onCreated });
  if (!result.ok) throw toError(result.error);
  return result.output;
}

/** Reads files with the permissions of whoever made `call`. */
export async function readThrough(ctx: Context, call: Call, paths: string[]): Promise<NamedBytes[]> {
  const files: NamedBytes[] = [];
  for (const path of paths)
    await callFileTool(ctx, call, "read", { path }, { onRead: (data) => void files.push({ name: path, data }) });
  return files;
}

/** Writes the bytes that `produce` returns. Gates see `description` in place of the content. */
export const writeThrough = (
  ctx: Context,
  call: Call,
  path: string,
  description: string,
  produce: () => Promise<Buffer>,
): Promise<Json> => callFileTool(ctx, call, "write", { path, content: description }, { produce });
