import promises from "node:timers/promises";
import { clearTimeout, setImmediate, setInterval, setTimeout } from "../timers.ts";

export { clearTimeout, promises, setImmediate, setInterval, setTimeout };
export const clearInterval = clearTimeout;
export const clearImmediate = clearTimeout;
