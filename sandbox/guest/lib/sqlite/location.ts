// Reads the `path` that a plugin gives `DatabaseSync` or `backup`. SQLite never sees it, so no URI chooses a VFS.
import { markExpected } from "../../bridge.ts";

/** With no `path`, the database is in memory. Connections that have the same `sharedName` share one. */
export interface Location {
  path?: string;
  sharedName?: string;
  readOnly?: boolean;
}

const URI = /^file:(?:\/\/(?:localhost)?(?=\/))?([^?#]*)(?:\?([^#]*))?/s;
const URI_PARAMETER = /^(mode=(ro|rw|rwc|memory)|cache=(shared|private)|immutable=[01])?$/;

export const invalidType = (message: string): TypeError =>
  Object.assign(new TypeError(message), { code: "ERR_INVALID_ARG_TYPE" });

function toText(given: unknown): string {
  const { href } = Object(given);
  if (typeof href === "string" && !href.startsWith("file:"))
    throw Object.assign(new TypeError("The URL must be of scheme file:"), { code: "ERR_INVALID_URL_SCHEME" });
  const text = given instanceof Uint8Array ? Buffer.from(given).toString() : (href ?? given);
  if (typeof text === "string" && !text.includes("\0")) return text;
  throw invalidType('The "path" argument must be a string, Uint8Array, or URL without null bytes.');
}

export function parseLocation(given: unknown): Location {
  const text = toText(given);
  const [, encoded, query = ""] = URI.exec(text) ?? [];
  const parameters = query.split("&");
  const unknown = parameters.find((parameter) => !URI_PARAMETER.test(parameter));
  if (unknown) {
    const message = `A plugin may not open a database with "${unknown}". Give its path, with { readOnly: true } to only read it.`;
    throw markExpected(Object.assign(new Error(message), { code: "denied" }));
  }
  const path = encoded === undefined ? text : encoded.replace(/(%[\da-f]{2})+/gi, decodeURIComponent);
  if (path === "" || path === ":memory:" || parameters.includes("mode=memory"))
    return { sharedName: parameters.includes("cache=shared") ? path : undefined };
  return { path, readOnly: parameters.includes("mode=ro") || parameters.includes("immutable=1") };
}
