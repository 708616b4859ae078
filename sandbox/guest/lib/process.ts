import { KB } from "../../../base/bytes.ts";
import { cwd, memoryLimitBytes } from "../bridge.ts";
import { nextTick } from "../timers.ts";
import { catchUncaught, exit } from "./process/ending.ts";
import { IDENTITY, USER_ID } from "./process/identity.ts";
import { createEmitter, defineLazy } from "./process/lazy.ts";
import { createLogStream, createStdin } from "./process/stdio.ts";

// The guest's `process`. Nearly every plugin touches it, so whatever needs another library loads that on first use.

const loadV8 = (): typeof import("./v8.ts").default => require("node:v8");
const loadUnavailable = (): typeof import("./unavailable.ts") => require("./unavailable.ts");
const REFUSED = `abort chdir kill openStdin loadEnvFile dlopen _linkedBinding execve
  setuid setgid seteuid setegid setgroups initgroups`;

function hrtime([seconds, nanoseconds]: [number, number] = [0, 0]): [number, number] {
  const elapsedMs = Date.now() - seconds * 1000 - Math.round(nanoseconds / 1e6);
  return [Math.floor(elapsedMs / 1000), (elapsedMs % 1000) * 1e6];
}
hrtime.bigint = (): bigint => BigInt(Date.now()) * 1_000_000n;

type CpuUsage = { user: number; system: number };

/** A guest can't read its processor time, so this is the clock's. Only differences mean anything. */
const cpuUsage = (before?: CpuUsage): CpuUsage => ({ user: Date.now() * 1000 - (before?.user ?? 0), system: 0 });

function memoryUsage(): NodeJS.MemoryUsage {
  const { total_heap_size: heapTotal, used_heap_size: heapUsed, external_memory } = loadV8().getHeapStatistics();
  return {
    rss: heapTotal + external_memory,
    heapTotal,
    heapUsed,
    external: external_memory,
    arrayBuffers: external_memory,
  };
}
memoryUsage.rss = (): number => memoryUsage().rss;

function resourceUsage(): Record<string, number> {
  const zeros =
    `systemCPUTime sharedMemorySize unsharedDataSize unsharedStackSize minorPageFault majorPageFault swappedOut
    fsRead fsWrite ipcSent ipcReceived signalsCount voluntaryContextSwitches involuntaryContextSwitches`.split(/\s+/);
  const maxRSS = Math.round(memoryUsage.rss() / KB);
  return { userCPUTime: cpuUsage().user, maxRSS, ...Object.fromEntries(zeros.map((name) => [name, 0])) };
}

function getBuiltinModule(id: string): unknown {
  const { isBuiltin } = require("node:module") as typeof import("node:module");
  return isBuiltin(id) ? require(`node:${id.replace(/^node:/, "")}`.toString()) : undefined;
}

/** Old packages read Node's constants this way. */
function binding(name: string): unknown {
  if (name === "constants") return require("node/bindings/constants");
  throw loadUnavailable().unavailableError("process", "binding");
}

let mask = 0o022;

function umask(next?: number | string): number {
  const before = mask;
  if (next !== undefined) mask = typeof next === "string" ? Number.parseInt(next, 8) : next;
  return before;
}

const ignore = (): void => undefined;
const createRefCaller = (name: string) => (target?: Record<PropertyKey, (() => void) | undefined>) =>
  (target?.[Symbol.for(`nodejs.${name}`)] ?? target?.[name])?.call(target);

export const process = createEmitter({
  ...IDENTITY,
  /** As in Node, whatever is assigned becomes a string. */
  env: new Proxy({}, { set: (env, name, value) => Reflect.set(env, name, `${value}`) }),
  exitCode: undefined,
  cwd,
  nextTick,
  hrtime,
  uptime: (): number => Date.now() / 1000,
  cpuUsage,
  threadCpuUsage: cpuUsage,
  memoryUsage,
  resourceUsage,
  constrainedMemory: memoryLimitBytes,
  availableMemory: (): number => Math.max(0, memoryLimitBytes() - memoryUsage.rss()),
  getBuiltinModule,
  binding,
  umask,
  getuid: (): number => USER_ID,
  geteuid: (): number => USER_ID,
  getgid: (): number => USER_ID,
  getegid: (): number => USER_ID,
  getgroups: (): number[] => [USER_ID],
  exit,
  reallyExit: exit,
  ...catchUncaught(),
  emitWarning: (...args: unknown[]): void => require("node/internal/process/warning").emitWarning(...args),
  getActiveResourcesInfo: (): string[] => [],
  _getActiveHandles: (): object[] => [],
  _getActiveRequests: (): object[] => [],
  _rawDebug: (...args: unknown[]): void => console.error(...args),
  ref: createRefCaller("ref"),
  unref: createRefCaller("unref"),
  moduleLoadList: [],
  sourceMapsEnabled: false,
  setSourceMapsEnabled: ignore,
  // These callbacks are for when the process exits, which a plugin never sees.
  finalization: { register: ignore, registerBeforeExit: ignore, unregister: ignore },
});

defineLazy(process, "stdout", () => createLogStream(1, "info"));
defineLazy(process, "stderr", () => createLogStream(2, "error"));
defineLazy(process, "stdin", createStdin);
for (const name of REFUSED.split(/\s+/)) defineLazy(process, name, () => loadUnavailable().refuse("process", name));

export default process;
