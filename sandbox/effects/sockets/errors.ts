import { errorCode, errorMessage, RhoError } from "../../../base/errors.ts";
import { SystemError } from "../handler.ts";

/** The fields of Node's network and TLS errors that libraries read. */
const FIELDS = ["errno", "syscall", "address", "port", "hostname", "library", "reason"];

/** Copies one of Node's errors for the guest. */
export function toSocketError(thrown: unknown): Error {
  // If every address of a name fails, Node gives them all in one error that has no message.
  const error = thrown instanceof AggregateError ? thrown.errors[0] : thrown;
  if (error instanceof RhoError || error instanceof SystemError) return error;
  const fields = Object.entries(error ?? {}).filter(([name]) => FIELDS.includes(name));
  return new SystemError({
    ...Object.fromEntries(fields),
    code: errorCode(error) ?? "EIO",
    message: errorMessage(error),
  });
}

export const closedError = (): SystemError =>
  new SystemError({ code: "ERR_SOCKET_CLOSED", message: "Socket is closed" });
