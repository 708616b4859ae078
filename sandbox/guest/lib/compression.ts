import { type Binary, toBytes } from "./shared/bytes.ts";
import { invalidValue } from "./shared/errors.ts";
import { createEngine, type Method } from "./zlib-engine.ts";

class CodingStream {
  readonly readable: ReadableStream<Uint8Array>;
  readonly writable: WritableStream<Binary>;

  constructor(format: string, methods: Record<string, Method>) {
    if (!Object.hasOwn(methods, format)) throw invalidValue("format", format, "must be gzip, deflate or deflate-raw");
    const engine = createEngine(methods[format] as Method);
    function step(bytes: Uint8Array, isLast: boolean, controller: TransformStreamDefaultController): void {
      try {
        for (const chunk of engine(bytes, isLast)) controller.enqueue(chunk);
      } catch (cause) {
        const { message, code } = cause as NodeJS.ErrnoException;
        throw Object.assign(new TypeError(message, { cause }), { code });
      }
    }
    const { readable, writable } = new TransformStream<Binary, Uint8Array>({
      transform: (chunk, controller) => step(toBytes(chunk), false, controller),
      flush: (controller) => step(new Uint8Array(), true, controller),
    });
    this.readable = readable;
    this.writable = writable;
  }
}

export class CompressionStream extends CodingStream {
  constructor(format: string) {
    super(format, { gzip: "gzip", deflate: "deflate", "deflate-raw": "deflateRaw" });
  }
}

export class DecompressionStream extends CodingStream {
  constructor(format: string) {
    super(format, { gzip: "gunzip", deflate: "inflate", "deflate-raw": "inflateRaw" });
  }
}
