import { StringDecoder as Ported } from "string_decoder/lib/string_decoder.js";
import { toBuffer, toBytes } from "./shared/bytes.ts";

// The `string_decoder` package takes only Buffers, so `write` is patched to take any typed array, as Node's does.
const { write } = Ported.prototype;
Ported.prototype.write = function (data: string | NodeJS.ArrayBufferView): string {
  return typeof data === "string" ? data : write.call(this, toBuffer(toBytes(data)));
};

export const StringDecoder = Ported;
