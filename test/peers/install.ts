import { installIfStale } from "../../scripts/fresh.js";

export const setup = (): Promise<void> => installIfStale(process.env, "test/peers");
