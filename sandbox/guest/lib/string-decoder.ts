import { StringDecoder as Ported } from "string_decoder/lib/string_decoder.js";
import { bufferOf, viewOf } from "./shared/bytes.ts";

// The port decodes only Buffers, where Node takes any view.
const { write } = Ported.prototype;
Ported.prototype.write = function (data: string | NodeJS.ArrayBufferView): string {
  return typeof data === "string" ? data : write.call(this, bufferOf(viewOf(data)));
};

export const StringDecoder = Ported;
