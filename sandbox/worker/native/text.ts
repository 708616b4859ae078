// Text codecs for the guest's Buffer and TextDecoder.
import { isUtf8, type TranscodeEncoding, transcode } from "node:buffer";
import type { NativeContext } from "./module.ts";
import { asString } from "./url.ts";

/** A guest has no finalizers, so a decoder that it leaves in mid-stream stays until its isolate goes. */
const OPEN_DECODERS_TO_RETIRE = 1000;

// Boundary: guest -> worker. `Buffer.from` would also take `{ length }`, and allocate that much.
function asBuffer(bytes: unknown): Buffer {
  if (!(bytes instanceof Uint8Array)) throw new TypeError("Expected bytes.");
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function createText(context: NativeContext) {
  const decoders = new Map<number, InstanceType<typeof TextDecoder>>();
  context.retireWhen(() => decoders.size > OPEN_DECODERS_TO_RETIRE);
  return {
    decode: (bytes: Uint8Array, encoding: BufferEncoding): string => asBuffer(bytes).toString(encoding),
    encode: (text: string, encoding: BufferEncoding): Uint8Array => Buffer.from(asString(text), encoding),
    utf8Length: (text: string): number => Buffer.byteLength(asString(text)),
    isUtf8: (bytes: Uint8Array): boolean => isUtf8(asBuffer(bytes)),
    transcode: (bytes: Uint8Array, from: TranscodeEncoding, to: TranscodeEncoding): Uint8Array =>
      transcode(asBuffer(bytes), from, to),

    /** Continues the stream that the guest calls `id`, or starts it. */
    decodeStream(
      id: number,
      bytes: Uint8Array,
      encoding: string,
      fatal: boolean,
      ignoreBOM: boolean,
      stream: boolean,
    ): string {
      const decoder = decoders.get(id) ?? new TextDecoder(asString(encoding), { fatal, ignoreBOM });
      decoders.delete(id);
      const text = decoder.decode(asBuffer(bytes), { stream });
      if (stream) decoders.set(Number(id), decoder);
      return text;
    },
  };
}
