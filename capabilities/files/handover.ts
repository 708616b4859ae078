// Another built-in tool reaches a file by a real call of `read` or `write`, so the caller's list of tools, every gate,
// the file rules and the audit log all apply. The bytes go beside the call, where neither the log nor a model gets them.
import { callerOf, setCaller } from "../../agent/loop/callers.ts";
import { RhoError, toError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Call, Context } from "../../kernel/capability.ts";

interface Handover {
  take?(bytes: Buffer): void;
  /** Asked once the path is known to be allowed. */
  make?(): Promise<Buffer>;
}

const handovers = new WeakMap<AbortSignal, Handover>();

export const handoverOf = (call: Call): Handover => (!call.parent && handovers.get(call.signal)) || {};

async function through(ctx: Context, call: Call, tool: string, input: Json, handover: Handover): Promise<Json> {
  if (ctx.tools().find(({ name }) => name === tool)?.owner !== "files")
    throw new RhoError("denied", {
      problem: `This needs rho's own ${tool} tool, which is not loaded.`,
      remedy: "Name no file.",
    });
  const signal = AbortSignal.any([call.signal]);
  const caller = callerOf(call);
  if (caller) setCaller(signal, caller);
  handovers.set(signal, handover);
  const result = await (caller?.ctx ?? ctx).call(tool, input, { signal, ask: call.ask });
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
