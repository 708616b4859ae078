import { Readable, Writable } from "node:stream";
import { codedError } from "./shared/errors.ts";

// A plugin has no terminal. Packages use these classes in `instanceof` tests, and to ask about colours.

const notATerminal = (): Error =>
  codedError(Error, "ERR_TTY_INIT_FAILED", "A plugin has no terminal. Use console.log.");

export const isatty = (): boolean => false;

export class ReadStream extends Readable {
  constructor() {
    super();
    throw notATerminal();
  }
}

export class WriteStream extends Writable {
  constructor() {
    super();
    throw notATerminal();
  }

  getColorDepth(): number {
    return 1;
  }

  hasColors(): boolean {
    return false;
  }
}
