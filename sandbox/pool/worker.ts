import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { KB } from "../../base/bytes.ts";
import { errorMessage } from "../../base/errors.ts";
import { sendSignal } from "../../base/processes.ts";
import { decode, encode, frameBytes, HEADER_BYTES, MAX_JSON_BYTES, MAX_PAYLOAD_BYTES } from "../frames.ts";
import { type Frame, Kind, type Region } from "../protocol.ts";
import type { Companions, WorkerSite } from "./companions.ts";
import { findChildPid, keepHostAlive, launch, unavailable } from "./launch.ts";
import { createMeter, type Meter, type Usage } from "./meter.ts";
import { pauseWithHost } from "./pause-with-host.ts";

const START_SECONDS = 20;
/** A larger payload is written as it is. Copying each part of a stream would keep the garbage collector busy. */
const COPIED_BYTES = 64 * KB;
/** How long one worker's frames may occupy the host before other work gets a turn. */
const SLICE_MS = 4;
/** `tidy` measures memory at most this often, because a measurement costs as much as a small call. */
const METERED_EVERY_MS = 5;
/** If a dropped isolate grew the worker by more, the worker is killed: freeing it would slow the next call. */
const DISCARD_MB = 64;
/** A spare isolate is made after this delay, once the caller has its result and any immediate next job has begun. */
const PREPARE_AFTER_MS = 3;

export interface WorkerListener {
  frame(frame: Frame): void;
  /** `stderr` is the start of what the worker wrote to stderr. */
  died(stderr: string): void;
}

const couldNotStart = (error: unknown): Error => unavailable(`A worker could not start: ${errorMessage(error)}`);

export class Worker implements WorkerSite {
  readonly line: Socket;
  readonly bubblewrap: string | undefined;
  readonly region: Region;
  companions: Companions | undefined;
  /** The keys of the isolates that the worker keeps loaded, least recently used first. */
  readonly warm = new Set<string>();
  /** Isolates to dispose of once no call is running. */
  readonly unwanted = new Set<string>();
  readonly exited: Promise<void>;
  listener: WorkerListener | undefined;
  alive = true;
  /** Resident memory when it was last idle. */
  idleMb = 0;
  readonly #expiries = new Map<string, { at: number; timer: NodeJS.Timeout }>();
  readonly #child: ChildProcess;
  readonly #channel: Socket;
  #pid: number | undefined;
  #meter: Meter | undefined;
  #stopPausing: (() => Promise<void>) | undefined;
  #meteredAt = 0;
  #lacksSpare = false;
  #preparing: NodeJS.Timeout | undefined;
  #chunks: Buffer[] = [];
  #buffered = 0;
  #needed: number = HEADER_BYTES;

  private constructor(child: ChildProcess, bubblewrap: string | undefined, region: Region) {
    this.bubblewrap = bubblewrap;
    this.region = region;
    this.line = (child.stdio.at(-1) as Socket).on("error", () => this.kill());
    this.#child = child;
    this.#channel = child.stdio[3] as Socket;
    let stderr = "";
    child.stderr?.on("data", (chunk: Buffer) => {
      if (stderr.length < 2 * KB) stderr += chunk.toString();
    });
    child.on("error", (error) => {
      stderr += error.message;
    });
    this.#channel.on("data", (chunk: Buffer) => this.#receive(chunk)).on("error", () => this.kill());
    child.once("exit", () => {
      this.alive = false;
      this.#pid = undefined;
      child.stdin?.destroy();
      this.line.destroy();
    });
    this.exited = new Promise((resolve) =>
      child.once("close", () => {
        this.alive = false;
        this.#meter?.[Symbol.dispose]();
        this.#meter = undefined;
        this.listener?.died(stderr.trim());
        resolve(Promise.all([this.#stopPausing?.(), this.companions?.kill()]).then(() => undefined));
      }),
    );
  }

  static async start(addon: string, bubblewrap: string | undefined, region: Region): Promise<Worker> {
    let child: ChildProcess;
    try {
      child = launch(addon, bubblewrap, region);
      await once(child, "spawn");
    } catch (error) {
      throw couldNotStart(error);
    }
    const worker = new Worker(child, bubblewrap, region);
    // The deadline counts ticks, not real time, so that a long suspension (Ctrl-Z, a laptop's sleep) costs one second.
    let seconds = 0;
    const deadline = setInterval(() => ++seconds >= START_SECONDS && worker.kill(), 1000);
    try {
      const ready = new Promise((resolve, reject) => {
        worker.listener = { frame: resolve, died: (stderr) => reject(new Error(stderr || "it printed no error")) };
      });
      [, worker.#pid] = await Promise.all([ready, findChildPid(child, bubblewrap !== undefined)]);
      worker.listener = undefined;
      worker.#meter = createMeter(Number(worker.#pid));
      worker.idleMb = worker.residentMb();
      keepHostAlive(child, false);
      return worker;
    } catch (error) {
      worker.kill();
      throw couldNotStart(error);
    } finally {
      clearInterval(deadline);
    }
  }

  /** From now on, the worker doesn't compute while the host is stopped. */
  pauseWithHost(): void {
    if (this.#pid !== undefined) this.#stopPausing ??= pauseWithHost(this.#pid);
    this.companions?.pauseWithHost();
  }

  /** `flushed` runs once the frame has left the host, or never will. */
  send(frame: Frame, flushed?: () => void): void {
    if (frame.kind === Kind.load) this.#lacksSpare = true;
    const { payload } = frame;
    if (!this.alive) flushed?.();
    else if (typeof payload === "object" && payload.length > COPIED_BYTES) {
      this.#channel.write(encode(frame, true));
      this.#channel.write(payload, flushed);
    } else this.#channel.write(encode(frame), flushed);
  }

  /** Records that a job ran in the isolate `key`, which is then kept warm (for `staleInMs` at most) or disposed of. */
  afterJob(key: string, keep: boolean, staleInMs?: number): void {
    this.warm.delete(key);
    if (keep) this.warm.add(key);
    else if (this.residentMb() - this.idleMb > DISCARD_MB) this.kill();
    else this.#evict(key);
    if (keep && staleInMs !== undefined) this.#expire(key, staleInMs);
  }

  #expire(key: string, afterMs: number): void {
    const at = performance.now() + afterMs;
    const earlier = this.#expiries.get(key);
    if (earlier && earlier.at <= at) return;
    clearTimeout(earlier?.timer);
    const expire = (): void => (this.listener ? void this.unwanted.add(key) : this.#evict(key));
    this.#expiries.set(key, { at, timer: setTimeout(expire, afterMs).unref() });
  }

  /** Runs between calls. Disposes of unwanted and surplus isolates, schedules a spare, and measures memory. */
  tidy(maxIsolates: number): void {
    for (const key of this.unwanted) {
      this.unwanted.delete(key);
      this.#evict(key);
    }
    for (const key of this.warm) {
      if (this.warm.size <= maxIsolates) break;
      this.#evict(key);
    }
    if (this.#lacksSpare) this.#preparing ??= setTimeout(() => this.#prepare(), PREPARE_AFTER_MS).unref();
    const now = performance.now();
    if (now - this.#meteredAt < METERED_EVERY_MS) return;
    this.#meteredAt = now;
    this.idleMb = this.residentMb();
    if (this.#meter?.isShortOfMappings()) this.kill(); // Otherwise the next plugin would crash for lack of them.
  }

  #prepare(): void {
    this.#preparing = undefined;
    if (this.listener) return; // A job is running, and `tidy` will run again after it.
    this.#lacksSpare = false;
    this.send({ kind: Kind.prepare, id: 0, json: "" });
  }

  #evict(key: string): void {
    clearTimeout(this.#expiries.get(key)?.timer);
    this.#expiries.delete(key);
    this.warm.delete(key);
    this.send({ kind: Kind.evict, id: 0, json: key });
  }

  residentMb(): number {
    return (this.#meter?.residentMb() ?? 0) + (this.companions?.grownMb() ?? 0);
  }

  usage(): Usage | undefined {
    const own = this.#meter?.usage();
    return own && this.companions ? this.companions.addUsage(own) : own;
  }

  /** Whether nothing is on its way to or from the worker. If it is asleep, it is then not waiting for a reply. */
  async isSilent(): Promise<boolean> {
    if (this.companions?.isBusy) return false;
    const channel = this.#channel;
    const [wasFree, bytesRead] = [!channel.isPaused() && channel.writableLength === 0, channel.bytesRead];
    await nextTurn();
    return wasFree && channel.bytesRead === bytesRead;
  }

  kill(): void {
    if (!this.alive) return;
    this.alive = false;
    void this.companions?.kill();
    keepHostAlive(this.#child, true); // The host must stay until it has reaped the worker.
    // Inside bubblewrap, the worker itself is killed, so that bubblewrap reaps it and exits, leaving no orphan.
    sendSignal(this.#pid ?? Number(this.#child.pid), "SIGKILL");
  }

  // Boundary: worker -> host. A compromised worker could announce a huge frame, so one over the limit kills it.
  #receive(chunk: Buffer): void {
    if (!this.alive) return;
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    if (this.#buffered < this.#needed) return;
    const startedAt = performance.now();
    let unread = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    for (;;) {
      this.#needed = unread.length < HEADER_BYTES ? HEADER_BYTES : frameBytes(unread);
      if (this.#needed > HEADER_BYTES + MAX_JSON_BYTES + MAX_PAYLOAD_BYTES) this.kill();
      if (!this.alive || unread.length < this.#needed) break;
      this.listener?.frame(decode(unread.subarray(0, this.#needed)));
      unread = unread.subarray(this.#needed);
    }
    this.#chunks = unread.length > 0 ? [unread] : [];
    this.#buffered = unread.length;
    if (performance.now() - startedAt < SLICE_MS) return;
    this.#channel.pause();
    setImmediate(() => this.#channel.resume());
  }
}
