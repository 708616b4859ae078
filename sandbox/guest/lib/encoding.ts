import * as lite from "@exodus/bytes/encoding-lite.js";
import { isBinary } from "./shared/bytes.ts";
import { codedError, invalidType } from "./shared/errors.ts";

export { TextDecoderStream, TextEncoderStream } from "@exodus/bytes/encoding-lite.js";

const MULTI_BYTE = /^(big5|euc-|iso-2022-jp|shift_jis|gb)/;
const LARGE_CHARS = 1_000_000;

export class TextEncoder extends lite.TextEncoder {
  override encode(text = ""): Uint8Array<ArrayBuffer> {
    if (typeof text !== "string" || text.length < LARGE_CHARS) return super.encode(text);
    return (require("./codec.ts") as typeof import("./codec.ts")).encode(text) as Uint8Array<ArrayBuffer>;
  }
}

type Decoder = InstanceType<typeof lite.TextDecoder>;

export class TextDecoder extends lite.TextDecoder {
  /** Decodes Chinese, Japanese and Korean encodings. Their large tables are loaded only when one is asked for. */
  readonly #multiByte: Decoder | undefined;

  constructor(label = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    const name = lite.normalizeEncoding(label);
    if (!name || name === "replacement") {
      throw codedError(RangeError, "ERR_ENCODING_NOT_SUPPORTED", `The "${label}" encoding is not supported`);
    }
    super(name, options ?? {});
    if (!MULTI_BYTE.test(name)) return;
    const full = require("./encoding-multi-byte.ts") as typeof import("./encoding-multi-byte.ts");
    this.#multiByte = new full.TextDecoder(name, options ?? {});
  }

  override decode(...[input, options]: Parameters<Decoder["decode"]>): string {
    if (input !== undefined && !isBinary(input)) {
      throw invalidType("input", "an instance of ArrayBuffer or ArrayBufferView", input);
    }
    try {
      return this.#multiByte ? this.#multiByte.decode(input, options) : super.decode(input, options);
    } catch (error) {
      if (!this.fatal || !(error instanceof TypeError)) throw error;
      const message = `The encoded data was not valid for encoding ${this.encoding}`;
      throw codedError(TypeError, "ERR_ENCODING_INVALID_ENCODED_DATA", message);
    }
  }
}
