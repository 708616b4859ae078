import { setImmediate as nextTurn } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { DEFAULT_LIMITS } from "../limits.ts";
import { type Frame, Kind, type Load, type Run } from "../protocol.ts";
import { die, flush, receive, send } from "./channel.ts";
import { Guest } from "./guest.ts";
import { RunningJob } from "./job.ts";

// A worker keeps many isolates warm and runs one job at a time. It decides nothing: the host owns every limit.

/** Without bubblewrap, a thread waits for the host's end of stdin to close: the main one may be spinning. */
const LIFELINE = `try { require("node:fs").readSync(0, Buffer.alloc(1)); } finally { process.kill(process.pid, "SIGKILL"); }`;

const guests = new Map<string, Guest>();
let job: RunningJob | undefined;
/** An isolate that no plugin has touched. Making one is most of a first call, so it is done between jobs. */
let spare: Guest | undefined;

const newGuest = (memoryMb: number): Guest => new Guest(memoryMb, (...args) => job?.fromGuest(...args) ?? false);

function freshGuest(memoryMb: number): Guest {
  if (!spare || memoryMb !== DEFAULT_LIMITS.memoryMb) return newGuest(memoryMb);
  const taken = spare;
  spare = undefined;
  return taken;
}

function evict(key: string): void {
  guests.get(key)?.dispose();
  guests.delete(key);
}

function serve(frame: Frame): void {
  if (frame.kind === Kind.evict) evict(frame.json);
  if (frame.kind === Kind.prepare) spare ??= newGuest(DEFAULT_LIMITS.memoryMb);
  // Anything else was sent to a job that has ended since.
  if (frame.kind !== Kind.load && frame.kind !== Kind.run) return;

  const request: Load | Run = JSON.parse(frame.json);
  if ("memoryMb" in request) {
    evict(request.key);
    guests.set(request.key, freshGuest(request.memoryMb));
  }
  const guest = guests.get(request.key) ?? die();
  job = new RunningJob();
  const end = job.run(guest, frame);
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
    serve(receive());
  }
}

main().catch((error: unknown) => {
  console.error(error);
  die();
});
