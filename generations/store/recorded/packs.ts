// The stored form of a few replies. Their values are apart from their contents, so that a new access time, which is in
// every stat, doesn't store the files again.
import { KB } from "../../../base/bytes.ts";
import type { Redactor } from "../../../base/secrets/redactor.ts";
import type { Item } from "./items.ts";
import type { Pacer } from "./pacer.ts";

export interface Pack {
  /** A line of JSON, with each item's key and its content's length or null. The contents follow it. */
  contents: Buffer;
  /** JSON with each item's other fields, or nothing if no item has any. */
  values: Buffer;
}

type Head = [asked: string, length: number | null];

const REDACTED_AT_ONCE = 256 * KB;

async function redactBytes(bytes: Uint8Array, redactor: Redactor, pacer: Pacer): Promise<Uint8Array[]> {
  const stream = redactor.startStream();
  const parts: Uint8Array[] = [];
  for (let at = 0; at < bytes.length; at += REDACTED_AT_ONCE) {
    if (at > 0) await pacer.pause();
    parts.push(stream.push(bytes.subarray(at, at + REDACTED_AT_ONCE)));
  }
  return [...parts, stream.flush()];
}

export async function encodePack(items: Item[], redactor: Redactor, pacer: Pacer): Promise<Pack> {
  const { isEmpty } = redactor;
  const heads: Head[] = [];
  const contents: Uint8Array[] = [];
  const values: object[] = [];
  const redacted = redactor.json(items.map(({ content: _, ...fields }) => fields));
  for (const [index, { asked, ...value }] of redacted.entries()) {
    const content = items[index]?.content;
    const parts = content && (isEmpty ? [content] : await redactBytes(content, redactor, pacer));
    heads.push([asked, parts?.reduce((sum, { length }) => sum + length, 0) ?? null]);
    contents.push(...(parts ?? []));
    values.push(value);
  }
  const json = JSON.stringify(values);
  return {
    contents: Buffer.concat([Buffer.from(`${JSON.stringify(heads)}\n`), ...contents]),
    values: Buffer.from(json.includes(":") ? json : ""),
  };
}

export function decodePack(pack: Pack): Item[] {
  const bytes = pack.contents;
  let offset = bytes.indexOf("\n") + 1;
  const heads: Head[] = JSON.parse(bytes.toString("utf8", 0, offset));
  const values: object[] = pack.values.length > 0 ? JSON.parse(pack.values.toString()) : [];
  return heads.map(([asked, length], index) => {
    if (length === null) return { asked, ...values[index] };
    offset += length;
    return { asked, ...values[index], content: bytes.subarray(offset - length, offset) };
  });
}
