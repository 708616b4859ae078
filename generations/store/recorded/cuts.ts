// Cuts replies and bytes into parts at places that depend only on what lies there. When a file changes, or one is added
// or removed, the parts around it stay the same, and so are not stored again.
import { hash } from "node:crypto";
import { KB } from "../../../base/bytes.ts";
import type { Item } from "./items.ts";

/** A part has at least `least` bytes, on average `spread` more, and ends once it has `most`. */
interface Sizes {
  least: number;
  spread: number;
  most: number;
}

/** A group is the unit that a repeated call looks up. A larger one saves lookups, and costs more when it changes. */
export const GROUP: Sizes = { least: 64 * KB, spread: 128 * KB, most: 1024 * KB };
/** A pack is the unit that is stored. A larger one compresses better, and costs more when it changes. */
export const PACK: Sizes = { least: 8 * KB, spread: 16 * KB, most: 96 * KB };
const PIECE: Sizes = { least: 48 * KB, spread: 16 * KB, most: 128 * KB };

/** What a reply counts as apart from its content, and what an entry of a listing counts as. */
const ITEM_BYTES = 128;
const ENTRY_BYTES = 32;
const HASHED_KEY_CHARS = 48;

/** FNV-1a of the key's end, where paths differ most, with a last mix so that its low bits are even. */
function hashKey(key: string): number {
  let sum = key.length;
  for (let at = Math.max(0, key.length - HASHED_KEY_CHARS); at < key.length; at++)
    sum = Math.imul(sum ^ key.charCodeAt(at), 0x01000193);
  return Math.imul(sum ^ (sum >>> 15), 0x85ebca6b) >>> 8;
}

/** An item ends a part with a chance that grows with its size. Its key decides, so editing a file rarely moves a cut. */
function findPartEnd(items: Item[], start: number, { least, spread, most }: Sizes): number {
  for (let index = start, total = 0; index < items.length; index++) {
    const { asked, content, value } = items[index] as Item;
    const bytes = ITEM_BYTES + (content?.length ?? (Array.isArray(value) ? value.length * ENTRY_BYTES : 0));
    total += bytes;
    if (total >= most || (total >= least && hashKey(asked) % spread < bytes)) return index + 1;
  }
  return items.length;
}

export function* cutItems(items: Item[], sizes: Sizes): Generator<Item[]> {
  for (let start = 0; start < items.length; ) {
    const end = findPartEnd(items, start, sizes);
    yield items.slice(start, end);
    start = end;
  }
}

/** A fixed random number for each byte, for the rolling hash that FastCDC calls "gear". */
const GEAR = Int32Array.from({ length: 256 }, (_, byte) => hash("sha256", String(byte), "buffer").readInt32LE());

function findPieceEnd(bytes: Uint8Array, start: number): number {
  const end = Math.min(bytes.length, start + PIECE.most);
  const below = 2 ** 32 / PIECE.spread;
  for (let at = start + PIECE.least, sum = -1; at < end; at++) {
    sum = ((sum << 1) + (GEAR[bytes[at] as number] as number)) | 0;
    if (sum >>> 0 < below) return at + 1;
  }
  return end;
}

export function* cutBytes(bytes: Uint8Array): Generator<Uint8Array> {
  for (let start = 0; start < bytes.length; ) {
    const end = findPieceEnd(bytes, start);
    yield bytes.subarray(start, end);
    start = end;
  }
}
