// Takes each of `node:fs`'s effects to where it is answered: the build's own files, or the host.
import type { FileError } from "../../../effects/files/requests.ts";
import type { Effect } from "../../../effects/kinds.ts";
import { BUILD_ROOT, type Payload, TEMP_ROOT } from "../../../protocol.ts";
import {
  cleanups,
  type EffectReply,
  isExpected,
  perform,
  performSync,
  retireIsolate,
  whenCalled,
} from "../../bridge.ts";
import { loadPath } from "./arguments.ts";
import { getErrorCode, systemError } from "./errors.ts";
import { dropReadAhead } from "./read-ahead.ts";
import { noteRefusal } from "./refusals.ts";
import { dropWindows } from "./windows.ts";

export interface EffectRequest {
  effect: Effect;
  payload?: Payload;
  signal?: AbortSignal;
  /** This is one of several effects that make one change. */
  hasSequel?: boolean;
  /** The effect changes the file at this absolute path, and no other. */
  changesOnly?: string;
}

const QUERIES = new Set(["read", "readAt", "stat", "statfs", "list", "listMany", "realpath", "readlink"]);
/** Further reads wait here, where they are cheap, and don't count against the limit on effects all at once. */
const MAX_READS_IN_FLIGHT = 1000;

let isLoading = true;
whenCalled(() => {
  isLoading = false;
});
let readsInFlight = 0;
/** The reads that wait, from `nextWaiting` on. */
let waiting: (() => void)[] = [];
let nextWaiting = 0;

const isQuery = ({ op }: Effect): boolean => QUERIES.has(op.slice("fs.".length));

/** The first test spares most paths the loading of `node:path`. */
const isUnder = (root: string, path: string): boolean =>
  path.includes(root.slice(root.lastIndexOf("/") + 1)) && `${loadPath().resolve(path)}/`.startsWith(`${root}/`);

export const isInBuild = (path: string): boolean => isUnder(BUILD_ROOT, path);

/** A module that remembers a temporary file would look for it in vain in the next call. */
function retireIfTempIsUsed(): void {
  try {
    if (performSync<unknown[]>({ op: "fs.list", path: TEMP_ROOT }).value.length === 0) return;
  } catch {
    // The call is being stopped.
  }
  retireIsolate();
}

/** Returns the reply if the host isn't needed. */
function prepare({ effect, changesOnly }: EffectRequest, isPackage: boolean): EffectReply<unknown> | undefined {
  const path = "path" in effect ? effect.path : "";
  if (isInBuild(path)) return (require("../fs-build.ts") as typeof import("../fs-build.ts")).answer(effect);
  dropReadAhead();
  if (isQuery(effect)) {
    if (isPackage) Object.assign(effect, { isProbe: true });
    if (isPackage && isLoading) throw systemError("ENOENT", "open", path);
  } else if (effect.op !== "random") {
    dropWindows(changesOnly);
    startWaiting(Infinity); // Effects are performed in the order asked.
    if (!isLoading && isUnder(TEMP_ROOT, path)) cleanups.add(retireIfTempIsUsed);
  }
  return undefined;
}

function rethrow(error: unknown): never {
  if (isExpected(error)) noteRefusal(error as FileError);
  if (getErrorCode(error) === "ERR_FS_EISDIR") Object.assign(error as Error, { name: "SystemError" });
  throw error;
}

export function sendSync(request: EffectRequest, isPackage: boolean): EffectReply<unknown> {
  try {
    return prepare(request, isPackage) ?? performSync(request.effect, request.payload);
  } catch (error) {
    return rethrow(error);
  }
}

function startWaiting(count: number): void {
  for (let left = count; left > 0 && nextWaiting < waiting.length; left--) waiting[nextWaiting++]?.();
  if (nextWaiting === waiting.length) forgetWaiting();
}

function forgetWaiting(): void {
  if (nextWaiting > 0 || waiting.length > 0) [waiting, nextWaiting] = [[], 0];
}

function sendRead({ effect, signal }: EffectRequest): Promise<EffectReply<unknown>> {
  readsInFlight++;
  return perform(effect, undefined, signal).finally(() => {
    readsInFlight--;
    startWaiting(1);
  });
}

export async function send(request: EffectRequest, isPackage: boolean): Promise<EffectReply<unknown>> {
  const { effect, payload, signal } = request;
  try {
    const reply = prepare(request, isPackage);
    if (reply) return reply;
    if (!isQuery(effect)) return await perform(effect, payload, signal);
    if (readsInFlight < MAX_READS_IN_FLIGHT) return await sendRead(request);
    cleanups.add(forgetWaiting);
    return await new Promise((resolve) => waiting.push(() => resolve(sendRead(request))));
  } catch (error) {
    return rethrow(error);
  }
}
