import { markExpected } from "../../bridge.ts";
import { codedError } from "../shared/errors.ts";

/** The error for something that Node's sockets can do, and a plugin's can't. `message` ends with what to do instead. */
export const unsupported = (message: string): Error => codedError(Error, "ENOTSUP", message);

export function refuseServer(): never {
  throw unsupported("A plugin can't run a server. Run it as a program of its own, and connect to it.");
}

/** An error of the network, which fails a call but is no crash. */
export const networkError = (code: string, message: string): Error => markExpected(codedError(Error, code, message));
