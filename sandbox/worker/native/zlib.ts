// Node's own compressors, for the zlib.js that runs in a guest. guest/lib/zlib/handle.ts is the other side.
import zlib from "node:zlib";
import { formatBytes, KB, MB } from "../../../base/bytes.ts";
import type { NativeContext } from "./module.ts";

/** The most output that one `write` gives. */
const MAX_OUTPUT_BYTES = MB;
const { Z_NO_FLUSH, Z_BLOCK, BROTLI_OPERATION_EMIT_METADATA, ZSTD_e_end, ZSTD_c_nbWorkers } = zlib.constants;

/** The part of a stream's `_handle` that is used here. It aborts the process on bad arguments, so all are checked. */
interface Handle {
  writeSync(
    flush: number,
    input: Uint8Array,
    at: number,
    size: number,
    out: Uint8Array,
    to: number,
    room: number,
  ): void;
  params(level: number, strategy: number): void;
  reset(): void;
  close(): void;
  onerror(message: string, errno: number, code: string): void;
}

interface Format {
  create(options: object): object;
  /** Roughly the memory that one takes with default options. */
  bytes: number;
  maxFlush: number;
  hasParams?: boolean;
}

/** By Node's name for each mode. */
const FORMATS: ReadonlyMap<unknown, Format> = new Map([
  ["DEFLATE", { create: zlib.createDeflate, bytes: 256 * KB, maxFlush: Z_BLOCK, hasParams: true }],
  ["DEFLATERAW", { create: zlib.createDeflateRaw, bytes: 256 * KB, maxFlush: Z_BLOCK, hasParams: true }],
  ["GZIP", { create: zlib.createGzip, bytes: 256 * KB, maxFlush: Z_BLOCK, hasParams: true }],
  ["INFLATE", { create: zlib.createInflate, bytes: 32 * KB, maxFlush: Z_BLOCK }],
  ["INFLATERAW", { create: zlib.createInflateRaw, bytes: 32 * KB, maxFlush: Z_BLOCK }],
  ["GUNZIP", { create: zlib.createGunzip, bytes: 32 * KB, maxFlush: Z_BLOCK }],
  ["UNZIP", { create: zlib.createUnzip, bytes: 32 * KB, maxFlush: Z_BLOCK }],
  ["BROTLI_ENCODE", { create: zlib.createBrotliCompress, bytes: 64 * KB, maxFlush: BROTLI_OPERATION_EMIT_METADATA }],
  ["BROTLI_DECODE", { create: zlib.createBrotliDecompress, bytes: 64 * KB, maxFlush: Z_BLOCK }],
  ["ZSTD_COMPRESS", { create: zlib.createZstdCompress, bytes: 64 * KB, maxFlush: ZSTD_e_end }],
  ["ZSTD_DECOMPRESS", { create: zlib.createZstdDecompress, bytes: 64 * KB, maxFlush: Z_BLOCK }],
]);

export interface EngineOptions {
  windowBits?: number;
  level?: number;
  memLevel?: number;
  strategy?: number;
  params?: Record<number, number>;
  pledgedSrcSize?: number;
  dictionary?: Uint8Array;
}

interface Engine {
  format: Format;
  handle: Handle;
  /** After a write: the room left for output, and the input left unread. */
  state: Uint32Array;
  /** The input that the engine has not read yet. */
  input: Uint8Array;
  /** The memory that counts against the isolate, apart from `input`. */
  bytes: number;
  error?: Error;
}

const NO_INPUT = new Uint8Array(0);
/** Passed with a length of 0. An empty array would be a null pointer, which zlib takes for an error. */
const NO_ROOM = new Uint8Array(1);

function requireInteger(name: string, value: unknown, min: number, max: number): number {
  if (Number.isInteger(value) && Number(value) >= min && Number(value) <= max) return Number(value);
  const message = `The value of "${name}" is out of range. It must be >= ${min} and <= ${max}. Received ${value}`;
  throw Object.assign(new RangeError(message), { code: "ERR_OUT_OF_RANGE" });
}

function requireBytes(value: unknown): Uint8Array {
  if (!(value instanceof Uint8Array)) throw new TypeError("The data for zlib must be bytes.");
  return value.buffer instanceof ArrayBuffer ? value : new Uint8Array(value); // Shared memory could grow later.
}

// Boundary: guest -> worker. Only these options pass, and Node's public constructor checks them.
function createEngine(mode: unknown, options: EngineOptions): Engine {
  const format = FORMATS.get(mode);
  if (!format) throw new TypeError("There is no such format of compression.");
  const { windowBits, level, memLevel, strategy, pledgedSrcSize } = options;
  // Zstandard's own threads would go on compressing after the call has ended.
  const params = Object.fromEntries(Object.entries(options.params ?? {}).filter(([key]) => +key !== ZSTD_c_nbWorkers));
  const dictionary = options.dictionary && requireBytes(options.dictionary);
  const chunkSize = zlib.constants.Z_MIN_CHUNK; // The stream's own buffer is never used.
  const stream = format.create({
    windowBits,
    level,
    memLevel,
    strategy,
    params,
    pledgedSrcSize,
    dictionary,
    chunkSize,
  });
  const { _handle: handle, _writeState: state } = stream as { _handle: Handle; _writeState: Uint32Array };
  const engine: Engine = { format, handle, state, input: NO_INPUT, bytes: format.bytes + (dictionary?.length ?? 0) };
  handle.onerror = (message, errno, code) => {
    engine.error = Object.assign(new Error(message), { errno, code });
  };
  return engine;
}

function throwAnyError(engine: Engine): void {
  const { error } = engine;
  engine.error = undefined;
  if (error) throw error;
}

export function createZlib(context: NativeContext) {
  const engines = new Map<unknown, Engine>();
  const limitBytes = 2 * context.memoryBytes;
  let usedBytes = 0;
  let output = NO_INPUT;

  function find(id: unknown): Engine {
    const engine = engines.get(id);
    if (!engine) throw new Error("zlib binding closed");
    return engine;
  }

  function requireRoom(bytes: number): void {
    if (usedBytes + bytes <= limitBytes) return;
    const message = `The plugin's open zlib streams would take more than ${formatBytes(limitBytes)}. End or destroy each stream, open fewer at once, or raise limits.memoryMb.`;
    throw Object.assign(new RangeError(message), { code: "too_large" });
  }

  function setInput(engine: Engine, input: Uint8Array): void {
    usedBytes += input.buffer.byteLength - engine.input.buffer.byteLength;
    engine.input = input;
  }

  function close(id: unknown): void {
    const engine = engines.get(id);
    if (!engine) return;
    engines.delete(id);
    setInput(engine, NO_INPUT);
    usedBytes -= engine.bytes;
    engine.handle.close();
  }

  context.retireWhen(() => usedBytes > limitBytes / 8);
  context.onDispose(() => {
    for (const id of engines.keys()) close(id);
  });

  return {
    close,
    crc32: (data: string | Uint8Array, value: number): number => zlib.crc32(data, value),

    open(id: number, mode: string, options: EngineOptions): void {
      close(Number(id));
      requireRoom(FORMATS.get(mode)?.bytes ?? 0);
      const engine = createEngine(mode, options);
      usedBytes += engine.bytes;
      engines.set(Number(id), engine);
    },

    /** Takes a large input in parts. It is compressed as a whole, so that the output has the same bytes as in Node. */
    addInput(id: number, part: Uint8Array, at: number, total: number): void {
      const engine = find(id);
      if (at === 0) {
        requireRoom(requireInteger("length", total, 0, context.memoryBytes));
        setInput(engine, new Uint8Array(total));
      }
      engine.input.set(requireBytes(part), at);
    },

    /**
     * Works on `input`, or else on what is left of the last input, until there are `room` bytes of output.
     * Returns the output, and then four bytes that count the unread input.
     */
    write(id: number, flush: number, room: number, input?: Uint8Array): Uint8Array {
      const engine = find(id);
      requireInteger("flush", flush, 0, engine.format.maxFlush);
      requireInteger("room", room, 0, MAX_OUTPUT_BYTES);
      if (input) setInput(engine, requireBytes(input));
      if (output.length < room + 4) output = new Uint8Array(room + 4);
      engine.handle.writeSync(flush, engine.input, 0, engine.input.length, output, 0, room);
      if (engine.error) close(id);
      throwAnyError(engine);
      const [roomLeft = 0, unread = 0] = engine.state;
      setInput(engine, unread > 0 && roomLeft === 0 ? engine.input.subarray(-unread) : NO_INPUT);
      const written = room - roomLeft;
      new DataView(output.buffer).setUint32(written, unread);
      return output.subarray(0, written + 4);
    },

    params(id: number, level: number, strategy: number): void {
      const engine = find(id);
      if (!engine.format.hasParams) return;
      // zlib would go on with the buffers of the last write, which may be gone. An empty write makes it forget them.
      engine.handle.writeSync(Z_NO_FLUSH, NO_ROOM, 0, 0, NO_ROOM, 0, 0);
      engine.handle.params(requireInteger("level", level, -1, 9), requireInteger("strategy", strategy, 0, 4));
      throwAnyError(engine);
    },

    reset(id: number): void {
      const engine = find(id);
      engine.handle.reset();
      throwAnyError(engine);
    },
  };
}
