import { readText, toBuffer } from "./shared/bytes.ts";

type Source = AsyncIterable<string | Uint8Array<ArrayBuffer>>;

export const blob = async (source: Source): Promise<Blob> => new Blob(await Array.fromAsync(source));
export const arrayBuffer = async (source: Source): Promise<ArrayBuffer> => (await blob(source)).arrayBuffer();
export const bytes = async (source: Source): Promise<Uint8Array> => (await blob(source)).bytes();
export const buffer = async (source: Source): Promise<Buffer> => toBuffer(await bytes(source));
export const text: (source: Source) => Promise<string> = readText;
export const json = async (source: Source): Promise<unknown> => JSON.parse(await text(source));
