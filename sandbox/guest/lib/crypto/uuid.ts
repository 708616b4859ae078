import { fillRandom } from "./entropy.ts";
import { call } from "./values.ts";

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));
const bytes = new Uint8Array(16);
const view = new DataView(bytes.buffer);
/** The characters of a UUID. A string that is made from them at once takes a tenth of the memory of a joined one. */
const codes = new Array<number>(36).fill("-".charCodeAt(0));
const PLACES = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];

function formatUuid(version: number): string {
  view.setUint8(6, (view.getUint8(6) & 0x0f) | (version << 4));
  view.setUint8(8, (view.getUint8(8) & 0x3f) | 0x80);
  PLACES.forEach((place, index) => {
    const digits = HEX[view.getUint8(index)] as string;
    codes[place] = digits.charCodeAt(0);
    codes[place + 1] = digits.charCodeAt(1);
  });
  return String.fromCharCode(...codes);
}

function drawUuid(options: unknown): void {
  if (options !== undefined) call("randomUUID", options); // Node checks the options, which change nothing here.
  fillRandom(bytes);
}

export function randomUUID(options?: unknown): string {
  drawUuid(options);
  return formatUuid(4);
}

export function randomUUIDv7(options?: unknown): string {
  drawUuid(options);
  const now = Date.now();
  view.setUint16(0, now / 2 ** 32);
  view.setUint32(2, now % 2 ** 32);
  return formatUuid(7);
}
