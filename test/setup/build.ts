import { buildIfStale } from "../../scripts/fresh.js";

/** Tests start workers and the command from dist/, also when vitest is run without `npm test`. */
export const setup = (): Promise<void> => buildIfStale(process.execPath);
