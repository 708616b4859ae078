import promises from "node:timers/promises";
import { clearImmediate, clearTimeout, setImmediate, setInterval, setTimeout } from "../timers.ts";

export { clearImmediate, clearTimeout, promises, setImmediate, setInterval, setTimeout };
export const clearInterval = clearTimeout;
