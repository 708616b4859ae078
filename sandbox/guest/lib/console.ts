import { log } from "../bridge.ts";

export const console = { log: (...args: unknown[]): void => log("info", args.join(" ")) };
