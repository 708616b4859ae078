import { buildIfStale } from "../../scripts/fresh.js";

/** Tests start workers and the command from dist/. */
export const setup = (): Promise<void> => buildIfStale(process.execPath);
