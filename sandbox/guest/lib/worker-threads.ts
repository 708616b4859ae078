import { defineLazy, untransferable } from "./node/realm.ts";
import { refuseMembers } from "./unavailable.ts";

// A plugin is a main thread that can start no other.

const environmentData = new Map<unknown, unknown>();
const isObject = (value: unknown): value is object => Object(value) === value;
const loadClone = (): typeof import("./clone.ts") => require("./clone.ts");

const workerThreads = {
  ...refuseMembers("worker_threads"),
  isMainThread: true,
  isInternalThread: false,
  parentPort: null,
  workerData: null,
  threadId: 0,
  threadName: "",
  resourceLimits: {},
  SHARE_ENV: Symbol.for("nodejs.worker_threads.SHARE_ENV"),
  getEnvironmentData: (key: unknown): unknown => environmentData.get(key),
  setEnvironmentData: (key: unknown, value: unknown): void => void environmentData.set(key, value),
  markAsUntransferable: (value: unknown): void => void (isObject(value) && untransferable.add(value)),
  isMarkedAsUntransferable: (value: unknown): boolean => isObject(value) && untransferable.has(value),
  markAsUncloneable: (value: unknown): void => void (isObject(value) && loadClone().markedUncloneable.add(value)),
};

for (const name of ["MessageChannel", "MessagePort", "BroadcastChannel", "receiveMessageOnPort"]) {
  defineLazy(workerThreads, name, () => require("./messaging.ts")[name]);
}

export default workerThreads;
