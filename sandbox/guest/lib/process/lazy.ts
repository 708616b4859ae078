import { log } from "../../bridge.ts";

export function defineLazy(target: object, key: string, create: () => unknown): void {
  const set = (value: unknown): unknown => {
    Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
    return value;
  };
  Object.defineProperty(target, key, { enumerable: true, configurable: true, get: () => set(create()), set });
}

function logWarning(warning: Error & { code?: string }): void {
  log("warn", `${warning.code ? `[${warning.code}] ` : ""}${warning}`);
}

/** Makes `members` an EventEmitter. node:events is loaded once something looks past the object's own members. */
export function createEmitter<Members extends object>(members: Members): Members & NodeJS.EventEmitter {
  const emitter = members as Members & NodeJS.EventEmitter;
  const { prototype } = class process {};
  const becomeEmitter = (): object => {
    const EventEmitter = require("node:events");
    Object.setPrototypeOf(prototype, EventEmitter.prototype);
    EventEmitter.init.call(emitter);
    emitter.on("warning", logWarning);
    return EventEmitter.prototype;
  };
  const traps: ProxyHandler<object> = {
    get: (_, key, receiver) => Reflect.get(becomeEmitter(), key, receiver),
    has: (_, key) => key in becomeEmitter(),
    getPrototypeOf: becomeEmitter,
  };
  Object.setPrototypeOf(prototype, new Proxy({}, traps));
  Object.defineProperty(emitter, Symbol.toStringTag, { value: "process", writable: true, configurable: true });
  return Object.setPrototypeOf(emitter, prototype);
}
