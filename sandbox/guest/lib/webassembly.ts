import { callChecks, memoryLimitBytes, retireIsolate } from "../bridge.ts";

// Completes V8's WebAssembly. Its async functions would compile on other threads, past the end of a call, so the core
// removed them, and these take their place.
//
// The isolate doesn't count a WebAssembly memory. The hard bound is the host's, on the worker's resident memory. This
// file holds a plugin to its own, lower limit, for the memories that JavaScript can see.

type Memory = { buffer: ArrayBufferLike };
type Instance = { exports: Record<string, unknown> };
type Constructor<Made> = new (...args: unknown[]) => Made;
type Namespace = { Module: Constructor<object>; Instance: Constructor<Instance>; Memory: Constructor<Memory> };

const PAGE_BYTES = 4096;
const SAMPLES = 512;
/** An estimate fails a call only if it is this far over the limit. */
const MARGIN = 1.1;
/** With more memories than this, sampling them would take longer than loading the plugin again. */
const MAX_SAMPLED = 16;

const memories = new Set<WeakRef<Memory>>();
const watched = new WeakSet<object>();
/**
 * The latest memories of this call. A new WeakRef keeps its object until all promises have run, so a loop that made one
 * for each memory would free none. This list is bounded instead, and is turned into WeakRefs at the call's end.
 */
const latest: Memory[] = [];

const sumBytes = (list: Memory[]): number => list.reduce((sum, { buffer }) => sum + buffer.byteLength, 0);

function watch(memory: Memory): void {
  if (watched.has(memory)) return;
  watched.add(memory);
  while (latest.length > MAX_SAMPLED || sumBytes(latest) > memoryLimitBytes() / 4) latest.shift();
  latest.push(memory);
}

/** Estimates how much of a memory was written to, from a sample of its pages. The rest takes up no real memory. */
function estimateUsedBytes(buffer: ArrayBufferLike): number {
  const pages = buffer.byteLength / PAGE_BYTES;
  let used = 0;
  for (let sample = 0; sample < SAMPLES; sample++) {
    // Steps of the golden ratio spread evenly, and don't fall in with a regular pattern of writes.
    const page = Math.floor(((sample * 0.6180339887) % 1) * pages);
    if (new Int32Array(buffer, page * PAGE_BYTES, PAGE_BYTES / 4).some((word) => word !== 0)) used++;
  }
  return (buffer.byteLength * used) / SAMPLES;
}

/** Several memories may be over the limit only because some are garbage, so that costs the isolate but not the call. */
function checkMemories(): void {
  for (const memory of latest.splice(0)) memories.add(new WeakRef(memory));
  const buffers: ArrayBufferLike[] = [];
  for (const reference of memories) {
    const buffer = reference.deref()?.buffer;
    if (buffer) buffers.push(buffer);
    else memories.delete(reference);
  }
  const limit = memoryLimitBytes();
  if (buffers.reduce((sum, { byteLength }) => sum + byteLength, 0) <= limit) return;
  const used = buffers.length > MAX_SAMPLED ? [] : buffers.map(estimateUsedBytes);
  // This is how V8 reports the limit. See failure.ts.
  if (used.some((bytes) => bytes > limit * MARGIN)) throw new RangeError("Array buffer allocation failed");
  if (used.length === 0 || used.reduce((sum, bytes) => sum + bytes) > limit) retireIsolate();
}

/** Returns a constructor that acts as `Real` does, and also passes each new object to `seen`. */
function observe<Made extends object>(Real: Constructor<Made>, seen: (made: Made) => void): Constructor<Made> {
  const observed: Constructor<Made> = new Proxy(Real, {
    construct(target, args, newTarget): Made {
      const made: Made = Reflect.construct(target, args, newTarget === observed ? target : newTarget);
      seen(made);
      return made;
    },
  });
  Real.prototype.constructor = observed;
  return observed;
}

async function readResponse(source: Response | PromiseLike<Response>): Promise<ArrayBuffer> {
  const response = await source;
  if (!(response instanceof Response)) {
    const message = 'The "source" argument must be an instance of Response or an Promise resolving to Response.';
    throw Object.assign(new TypeError(message), { code: "ERR_INVALID_ARG_TYPE" });
  }
  const type = response.headers.get("content-type");
  const fault =
    (type !== "application/wasm" && `has unsupported MIME type '${type}'`) ||
    (!response.ok && `has status code ${response.status}`) ||
    (response.bodyUsed && "body has already been used");
  if (fault) throw Object.assign(new TypeError(`WebAssembly response ${fault}`), { code: "ERR_WEBASSEMBLY_RESPONSE" });
  return response.arrayBuffer();
}

export function complete(namespace: Namespace): void {
  const { Module } = namespace;
  const Memory = observe(namespace.Memory, watch);
  const Instance = observe(namespace.Instance, ({ exports }) => {
    for (const value of Object.values(exports)) if (value instanceof Memory) watch(value);
  });
  const compile = async (bytes: unknown, options?: object): Promise<object> => new Module(bytes, options);
  async function instantiate(source: unknown, imports?: object, options?: object): Promise<object> {
    if (source instanceof Module) return new Instance(source, imports);
    const module = await compile(source, options);
    return { module, instance: new Instance(module, imports) };
  }
  Object.assign(namespace, {
    Memory,
    Instance,
    compile,
    instantiate,
    compileStreaming: async (source: Response, options?: object) => compile(await readResponse(source), options),
    instantiateStreaming: async (source: Response, imports?: object, options?: object) =>
      instantiate(await readResponse(source), imports, options),
  });
  callChecks.add(checkMemories);
}
