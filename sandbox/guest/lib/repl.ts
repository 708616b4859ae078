import { refuseMembers } from "./unavailable.ts";

export default {
  ...refuseMembers("repl"),
  REPL_MODE_SLOPPY: Symbol("repl-sloppy"),
  REPL_MODE_STRICT: Symbol("repl-strict"),
  Recoverable: class Recoverable extends SyntaxError {},
  writer: (value: unknown): string => require("node:util").inspect(value),
};
