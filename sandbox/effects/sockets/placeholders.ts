// rho swaps placeholders only in HTTP requests. On a socket, one would go out as a wrong password, or be stored as data.
import { denied } from "../../../base/errors.ts";
import { placeholderFor, requireNoPlaceholder } from "../../../base/secrets/placeholders.ts";
import { spellings } from "../../../base/secrets/spellings.ts";
import { toBuffer } from "../../frames.ts";
import type { Payload } from "../../protocol.ts";

const MASK_BYTES = 4;

/** A WebSocket XORs its messages with a repeating key. This gives the same bytes whatever that key is, or with none. */
function cancelMask(bytes: Buffer): Buffer {
  const result = Buffer.allocUnsafe(Math.max(0, bytes.length - MASK_BYTES));
  for (let at = 0; at < result.length; at++) result[at] = (bytes[at] ?? 0) ^ (bytes[at + MASK_BYTES] ?? 0);
  return result;
}

/** Makes the check of what a plugin with these secrets writes. It throws if it finds a placeholder. */
export function createPlaceholderCheck(names: string[]): (payload: Payload) => void {
  const sought = names.map((name) => ({
    name,
    forms: [...new Set(spellings(placeholderFor(name)))].map((form) => cancelMask(Buffer.from(form))),
  }));
  return (payload) => {
    const bytes = toBuffer(payload);
    const unmasked = sought.length > 0 ? cancelMask(bytes) : bytes;
    const { name } = sought.find(({ forms }) => forms.some((form) => unmasked.includes(form))) ?? {};
    if (name) {
      throw denied(
        `The placeholder of the secret ${name} was written to a connection, where rho can't swap in its value.`,
        `Declare secretValues: ["${name}"] in its permissions, and use call.secretValue("${name}").`,
      );
    }
    requireNoPlaceholder("What was written to the connection", bytes, "Leave that part out.");
  };
}
