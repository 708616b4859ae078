import type { HeapInfo } from "node:v8";
import { nativeModule } from "./native.ts";
import { requireBytes } from "./shared/errors.ts";
import { refuse, refuseMembers } from "./unavailable.ts";

const native = nativeModule<typeof import("../../worker/native/v8.ts").createV8>("v8");

/** Reads only data properties, so that no getter runs twice. */
function findBuffers(root: unknown): Set<unknown> {
  const objects = new Set([root]);
  const add = (value: unknown): unknown => typeof value === "object" && objects.add(value);
  for (const object of objects) {
    if (typeof object !== "object" || object === null || ArrayBuffer.isView(object)) continue;
    if (object instanceof Map || object instanceof Set) for (const entry of object.entries()) entry.forEach(add);
    else for (const key of Object.keys(object)) add(Object.getOwnPropertyDescriptor(object, key)?.value);
  }
  return new Set(objects.values().filter((object) => Buffer.isBuffer(object)));
}

function serialize(value: unknown): Buffer {
  const { buffer, byteOffset, byteLength } = native.serialize({ value, buffers: findBuffers(value) });
  return Buffer.from(buffer, byteOffset, byteLength);
}

function deserialize(bytes: unknown): unknown {
  const result = native.deserialize(requireBytes("buffer", bytes));
  const { value, buffers } = result as unknown as { value: unknown; buffers: Uint8Array[] };
  for (const buffer of buffers) Object.setPrototypeOf(buffer, Buffer.prototype);
  return value;
}

function getHeapStatistics(): HeapInfo {
  const { externally_allocated_size: external_memory, ...heap } = native.readHeap();
  const contexts = { number_of_native_contexts: 1, number_of_detached_contexts: 0 };
  return {
    ...heap,
    ...contexts,
    total_global_handles_size: 0,
    used_global_handles_size: 0,
    external_memory,
  } as HeapInfo;
}

const ignore = (): void => undefined;
const refuseHook = refuse("async_hooks", "createHook");

export default {
  ...refuseMembers("v8"),
  serialize,
  deserialize,
  getHeapStatistics,
  getHeapSpaceStatistics: (): object[] => [],
  getHeapCodeStatistics: (): object => ({}),
  cachedDataVersionTag: (): number => 0,
  isStringOneByteRepresentation: (text: string): boolean => !/[\u0100-\uffff]/.test(text),
  // Packages set flags to tune speed, and these two do nothing in Node either, unless it is measuring coverage.
  setFlagsFromString: ignore,
  takeCoverage: ignore,
  stopCoverage: ignore,
  promiseHooks: {
    createHook: refuseHook,
    onInit: refuseHook,
    onSettled: refuseHook,
    onBefore: refuseHook,
    onAfter: refuseHook,
  },
  startupSnapshot: { isBuildingSnapshot: (): boolean => false },
};
