// The `_handle` of a zlib stream. It behaves as Node's does, because packages such as minizlib and pngjs drive it.
import { MB } from "../../../../base/bytes.ts";
import type { createZlib, EngineOptions } from "../../../worker/native/zlib.ts";
import { nativeModule } from "../native.ts";
import { toBytes } from "../shared/bytes.ts";
import { Owners } from "../shared/owners.ts";
import { reportLater, whenThereIsRoom } from "./turns.ts";

/** The most input or output that is copied at once. */
export const PART_BYTES = MB;
const NO_INPUT = new Uint8Array(0);

export const native = nativeModule<typeof createZlib>("zlib");
const owners = new Owners((id) => native.close(id));
let lastId = 0;

type Write = [
  flush: number,
  input: ArrayBufferView | null,
  inputAt: number,
  inputBytes: number,
  output: Uint8Array,
  outputAt: number,
  room: number,
];

export class Handle {
  /** Node's zlib.js sets this. */
  declare onerror: (message: string, errno: number, code: string) => void;
  readonly #id = ++lastId;
  readonly #mode: string;
  #options: EngineOptions = {};
  /** After a write: the room left for output, and the input left unread. */
  #state: Uint32Array = new Uint32Array(2);
  #onWritten: (() => void) | undefined;
  /** The part of the last input that the worker still has. */
  #unread: { input: unknown; at: number; bytes: number } | undefined;
  /** The worker's engine is opened for the first write. */
  #phase: "new" | "open" | "closed" = "new";
  #isWriting = false;
  #hasWritten = false;

  constructor(mode: string) {
    this.#mode = mode;
  }

  protected start(options: EngineOptions, state: Uint32Array, onWritten: () => void): void {
    const dictionary = options.dictionary && toBytes(options.dictionary).slice();
    [this.#options, this.#state, this.#onWritten] = [{ ...options, dictionary }, state, onWritten];
    // Node's zlib.js has checked the other options, but only the engine can check these.
    if (Object.keys(options.params ?? {}).length > 0 || options.pledgedSrcSize !== undefined) this.#open();
  }

  writeSync(...write: Write): void {
    this.#reporting(() => this.#work(...write));
  }

  write(...write: Write): void {
    const run = (): void => {
      let report = (): void => this.#onWritten?.();
      try {
        if (this.#phase !== "closed") this.#work(...write);
      } catch (error) {
        report = () => this.#report(error);
      }
      reportLater(() => {
        this.#isWriting = false;
        report();
      });
    };
    this.#isWriting = true;
    if (this.#hasWritten) run();
    else whenThereIsRoom(run);
  }

  params(level: number, strategy: number): void {
    this.#reporting(() => native.params(this.#open(), level, strategy));
  }

  reset(): void {
    if (this.#isWriting) throw new Error("Cannot reset zlib stream while a write is in progress");
    this.#unread = undefined;
    if (this.#phase === "open") this.#reporting(() => native.reset(this.#id));
  }

  close(): void {
    if (this.#phase === "open") native.close(this.#id);
    owners.delete(this.#id);
    this.#phase = "closed";
  }

  /** Returns the id of the worker's engine. */
  #open(): number {
    if (this.#phase !== "new") return this.#id;
    owners.add(this.#id, this);
    native.open(this.#id, this.#mode, this.#options);
    this.#phase = "open";
    return this.#id;
  }

  #reporting(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#report(error);
    }
  }

  #report(error: unknown): void {
    const { message, errno, code } = error as { message: string; errno: number; code: string };
    this.onerror(message, errno, code);
  }

  #work(...[flush, input, inputAt, inputBytes, output, outputAt, room]: Write): void {
    this.#open();
    this.#hasWritten = true;
    let fresh = this.#sendInput(input, inputAt, inputBytes);
    let [written, unread, isFull] = [0, 0, true];
    do {
      const asked = Math.min(room - written, PART_BYTES);
      const reply = native.write(this.#id, flush, asked, fresh);
      const length = reply.length - 4;
      output.set(reply.subarray(0, length), outputAt + written);
      unread = new DataView(reply.buffer).getUint32(length);
      written += length;
      isFull = length === asked;
      fresh = undefined;
    } while (isFull && written < room);
    this.#state[0] = room - written;
    this.#state[1] = unread;
    this.#unread = isFull ? { input, at: inputAt + inputBytes - unread, bytes: unread } : undefined;
  }

  /** Returns the input for the next write, or nothing if the worker has it. */
  #sendInput(input: ArrayBufferView | null, at: number, length: number): Uint8Array | undefined {
    const unread = this.#unread;
    if (unread?.input === input && unread.at === at && unread.bytes === length) return undefined;
    const bytes = input ? toBytes(input).subarray(at, at + length) : NO_INPUT;
    if (bytes.length <= PART_BYTES) return bytes;
    for (let start = 0; start < bytes.length; start += PART_BYTES) {
      native.addInput(this.#id, bytes.subarray(start, start + PART_BYTES), start, bytes.length);
    }
    return undefined;
  }
}
