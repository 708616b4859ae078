// Lets another built-in tool reach a file through a nested call of `read` or `write`, so that the caller's list of
// tools, the gates, the file rules and the audit log all apply. The bytes travel beside the call, so neither the log
// nor a model receives them.
import { findCaller } from "../../agent/loop/callers.ts";
import { RhoError, toError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Call, Context } from "../../kernel/capability.ts";

interface Handover {
  /** Receives the bytes that were read. */
  take?(bytes: Buffer): void;
  /** Produces the bytes to write. It runs only once the path is known to be allowed. */
  make?(): Promise<Buffer>;
}

const handovers = new WeakMap<Call, Handover>();

export const findHandover = (call: Call): Handover => handovers.get(call) ?? {};

async function through(ctx: Context, call: Call, tool: string, input: Json, handover: Handover): Promise<Json> {
  if (ctx.tools().find(({ name }) => name === tool)?.owner !== "files")
    throw new RhoError("denied", {
      problem: `This needs rho's own ${tool} tool, which is not loaded.`,
      remedy: "Name no file.",
    });
  const onCreated = (nested: Call): void => void handovers.set(nested, handover);
  const result = await (findCaller(call)?.ctx ?? ctx).call(tool, input, { parent: call, onCreated });
  if (!result.ok) throw toError(result.error);
  return result.output;
}

/** The files that `call` names, as its caller could read them. */
export async function readThrough(
  ctx: Context,
  call: Call,
  paths: string[],
): Promise<{ name: string; data: Buffer }[]> {
  const files: { name: string; data: Buffer }[] = [];
  for (const path of paths)
    await through(ctx, call, "read", { path }, { take: (data) => void files.push({ name: path, data }) });
  return files;
}

/** Saves what `make` gives. Gates see `description` as the content. */
export const writeThrough = (
  ctx: Context,
  call: Call,
  path: string,
  description: string,
  make: () => Promise<Buffer>,
): Promise<Json> => through(ctx, call, "write", { path, content: description }, { make });
