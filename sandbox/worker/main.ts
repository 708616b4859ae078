import { setImmediate as nextTurn } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { DEFAULT_LIMITS } from "../limits.ts";
import { type Frame, Kind, type Load, type Run } from "../protocol.ts";
import { flush, receive, send } from "./channel.ts";
import { PluginIsolate } from "./isolate.ts";
import { RunningJob } from "./job.ts";
import { die, LIFELINE } from "./lifeline.ts";

// A worker's entry point. It keeps many isolates loaded, and runs one job at a time. The host process enforces limits.

const isolates = new Map<string, PluginIsolate>();
let job: RunningJob | undefined;
/** An isolate that no plugin has touched. Creating one takes most of a first call, so it is done between jobs. */
let spare: PluginIsolate | undefined;

const createIsolate = (memoryMb: number): PluginIsolate =>
  new PluginIsolate(memoryMb, (...args) => job?.fromGuest(...args) ?? false);

function takeFreshIsolate(memoryMb: number): PluginIsolate {
  if (!spare || memoryMb !== DEFAULT_LIMITS.memoryMb) return createIsolate(memoryMb);
  const taken = spare;
  spare = undefined;
  return taken;
}

function evict(key: string): void {
  isolates.get(key)?.dispose();
  isolates.delete(key);
}

async function serve(frame: Frame): Promise<void> {
  if (frame.kind === Kind.evict) evict(frame.json);
  if (frame.kind === Kind.prepare) spare ??= createIsolate(DEFAULT_LIMITS.memoryMb);
  // Any other frame was meant for a job that has since ended.
  if (frame.kind !== Kind.load && frame.kind !== Kind.run) return;

  const request: Load | Run = JSON.parse(frame.json);
  if ("memoryMb" in request) {
    evict(request.key);
    isolates.set(request.key, takeFreshIsolate(request.memoryMb));
  }
  const isolate = isolates.get(request.key) ?? die();
  job = new RunningJob();
  const end = await job.run(isolate, frame);
  job = undefined;
  send(end);
  flush();
  if (end.id === 0) evict(request.key);
}

async function main(): Promise<never> {
  if (process.argv[4] === "lifeline") new Worker(LIFELINE, { eval: true });
  send({ kind: Kind.ready, id: 0, json: "" });
  for (;;) {
    await nextTurn(); // isolated-vm frees handles from the event loop.
    await serve(receive());
  }
}

main().catch((error: unknown) => {
  console.error(error);
  die();
});
