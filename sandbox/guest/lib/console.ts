// The global `console`. Most plugins only log, which is done here without loading Node's Console class.
import type { LogLevel } from "../../protocol.ts";
import { log } from "../bridge.ts";

type Method = (...args: unknown[]) => void;

/** The level that each method logs at. */
const LEVELS: Record<string, LogLevel> = {
  log: "info",
  info: "info",
  debug: "debug",
  warn: "warn",
  error: "error",
};
const OTHER_LEVELS: Record<string, LogLevel> = { assert: "warn", trace: "error" };
const OTHER_METHODS = [
  ...["assert", "clear", "count", "countReset", "dir", "dirxml", "group", "groupCollapsed", "groupEnd"],
  ...["table", "time", "timeEnd", "timeLog", "trace"],
];

const loadConsoleClass = (): (new (options: object) => Record<string, Method>) =>
  require("node/internal/console/constructor").Console;

/** Once this exists, everything goes through it, because it keeps the indent of groups. */
let nodeConsole: Record<string, Method> | undefined;
let currentLevel: LogLevel = "info";

function callNodeConsole(method: string, args: unknown[]): void {
  const stdout = { write: (text: string): void => log(currentLevel, text.slice(0, -1)) };
  nodeConsole ??= new (loadConsoleClass())({ stdout, ignoreErrors: false, colorMode: false });
  currentLevel = LEVELS[method] ?? OTHER_LEVELS[method] ?? "info";
  nodeConsole[method]?.(...args);
}

/** Formats as `util.format` does. Plain strings and numbers skip it, to avoid loading the large `inspect`. */
function format(args: unknown[]): string {
  const isPlain = (arg: unknown): boolean =>
    typeof arg === "string" || (typeof arg === "number" && !Object.is(arg, -0));
  const plain = args.every(isPlain) && (args.length < 2 || !String(args[0]).includes("%"));
  return plain ? args.join(" ") : require("node/internal/util/inspect").format(...args);
}

function createMethod(method: string): Method {
  const level = LEVELS[method];
  return (...args) => (level && !nodeConsole ? log(level, format(args)) : callNodeConsole(method, args));
}

/** As in Node, these do nothing without a debugger. */
const ignore = (): void => {};

export const console = {
  ...Object.fromEntries([...Object.keys(LEVELS), ...OTHER_METHODS].map((method) => [method, createMethod(method)])),
  profile: ignore,
  profileEnd: ignore,
  timeStamp: ignore,
  createTask: () => ({ run: <T>(work: () => T): T => work() }),
  context: (): object => console,
  get Console(): unknown {
    return loadConsoleClass();
  },
};
export default console;
