import { markExpected } from "../../bridge.ts";
import { codedError } from "../shared/errors.ts";
import { unavailableError } from "../unavailable.ts";

/** The error for something that Node's sockets can do, and a plugin's can't. `message` ends with what to do instead. */
export const unsupported = (message: string): Error => codedError(Error, "ENOTSUP", message);

export function refuseServer(): never {
  throw unavailableError("net", "createServer");
}

/** An error of the network, which fails a call but is no crash. */
export const networkError = (code: string, message: string): Error => markExpected(codedError(Error, code, message));
