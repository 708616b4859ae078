// Turns a call's replies into the form that is stored, and back, and takes the digest by which a repeat is recognised.
import { createCipheriv, hash } from "node:crypto";
import { packStat, STAT_BYTES } from "../../../sandbox/effects/files/packed-stats.ts";
import type { FileStat } from "../../../sandbox/effects/files/requests.ts";
import { type Content, type RecordedReply, toBytes, toJsonContent } from "../../../sandbox/effects/recording.ts";

export interface Item extends Pick<RecordedReply, "asked" | "value" | "error"> {
  content?: Uint8Array;
  /** The content was a string. */
  isText?: true;
  /** The content is the `chunks` of the value, joined, and these are their lengths. */
  chunkLengths?: number[];
}

/** Any other fields of replies, by the reply's index. They may differ in every call, as a duration does. */
export type Extras = [index: number, fields: object][];

function hasExtras(reply: RecordedReply): boolean {
  for (const key in reply) if (key !== "asked" && key !== "content" && key !== "value" && key !== "error") return true;
  return false;
}

/** A response's body arrives in other chunks each time, so only their joined bytes can be shared. */
function findChunks({ asked, value }: RecordedReply): Content[] | undefined {
  const chunks = (value as { chunks?: unknown } | null | undefined)?.chunks;
  return Array.isArray(chunks) && /^\S+ https?:/.test(asked) ? chunks : undefined;
}

function toItem(reply: RecordedReply): Item {
  const { asked, value, error, content } = reply;
  // Nearly every reply of a scan is an item already.
  if (content instanceof Uint8Array) return reply as Item;
  if (content !== undefined)
    return { asked, value, error, content: toBytes(content), ...(typeof content === "string" && { isText: true }) };
  const chunks = findChunks(reply)?.map(toBytes);
  if (!chunks) return reply as Item;
  const chunkLengths = chunks.map(({ length }) => length);
  return { asked, value: { ...(value as object), chunks: [] }, content: Buffer.concat(chunks), chunkLengths };
}

export function toItems(replies: RecordedReply[]): { items: Item[]; extras: Extras } {
  const extras: Extras = [];
  const items = replies.map((reply, index) => {
    if (!hasExtras(reply)) return toItem(reply);
    const { asked, value, error, content, ...fields } = reply;
    extras.push([index, fields]);
    return toItem({ asked, value, error, content });
  });
  return { items, extras };
}

export function toReply(item: Item): RecordedReply {
  if (!item.content || !(item.isText || item.chunkLengths)) return item;
  const { isText: _, chunkLengths, content, ...reply } = item;
  if (!chunkLengths) return { ...reply, content: toBytes(content).toString() };
  let offset = 0;
  // Redaction may have changed the length, so the last chunk takes whatever is left.
  const chunks = chunkLengths.map((length, index) => {
    offset += length;
    return toJsonContent(content.subarray(offset - length, index < chunkLengths.length - 1 ? offset : undefined));
  });
  return { ...reply, value: { ...(reply.value as object), chunks } };
}

const isStat = ({ asked, value }: Item): boolean =>
  typeof (value as FileStat | null)?.atimeMs === "number" && (asked.startsWith("stat ") || asked.startsWith("lstat "));

/** Lays out a group's items for hashing, in few buffers: files that lie side by side in a batch are one of them. */
function layOut(items: Item[]): Uint8Array[] {
  const keys: string[] = [];
  const others: unknown[] = [];
  /** For each item: its key's length, its content's length, and 1 if it is a stat. */
  const numbers = new Int32Array(3 * items.length);
  let stats: DataView | undefined;
  let statCount = 0;
  const runs: { buffer: ArrayBufferLike; start: number; end: number }[] = [];
  let run: (typeof runs)[number] | undefined;
  for (let index = 0; index < items.length; index++) {
    const item = items[index] as Item;
    const { asked, content, value, error, isText, chunkLengths } = item;
    keys.push(asked);
    numbers[3 * index] = asked.length;
    numbers[3 * index + 1] = content?.length ?? -1;
    if (value !== undefined && isStat(item)) {
      stats ??= new DataView(new ArrayBuffer(items.length * STAT_BYTES));
      packStat(stats, statCount++, value as FileStat);
      numbers[3 * index + 2] = 1;
    } else if (value !== undefined || error || isText) others.push({ index, value, error, isText, chunkLengths });
    if (!content) continue;
    const { buffer, byteOffset: start, length } = content;
    if (run?.buffer === buffer && run.end === start) run.end += length;
    else {
      run = { buffer, start, end: start + length };
      runs.push(run);
    }
  }
  return [
    Buffer.from(`${items.length} ${JSON.stringify([keys.join(""), others])}`),
    new Uint8Array(numbers.buffer),
    new Uint8Array(stats?.buffer ?? new ArrayBuffer(0), 0, statCount * STAT_BYTES),
    ...runs.map(({ buffer, start, end }) => new Uint8Array(buffer, start, end - start)),
  ];
}

/**
 * This is most of what a repeated scan costs, and it doesn't depend on how the files were batched. It is a GMAC, which
 * is several times as fast as SHA-256. That can't be made to collide without the key, as long as no tag is revealed, so
 * the tag is hashed.
 */
export function digestItems(items: Item[], key: Buffer): string {
  const mac = createCipheriv("aes-256-gcm", key, Buffer.alloc(12));
  for (const bytes of layOut(items)) mac.setAAD(bytes);
  mac.final();
  return hash("sha256", mac.getAuthTag(), "base64url");
}
