import { randomBytes } from "node:crypto";
import { denied } from "../../base/errors.ts";
import type { Effects } from "./effects.ts";

const refuse = (): never => {
  throw denied("A plugin has no permissions while it loads.", "Move this into a tool's run: setup only registers.");
};

/** For loading a plugin and validating its input. */
export const NO_EFFECTS: Effects = {
  file: refuse,
  fetch: refuse,
  storage: refuse,
  exec: refuse,
  tool: refuse,
  secret: refuse,
  random: (bytes) => randomBytes(bytes),
  note: () => undefined,
};
