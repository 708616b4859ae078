// Node's own modules run over bindings of ours. These compare the bindings with Node's C++, on many generated inputs.
import { sameAsNode } from "./compare.ts";

/** `pick` and `some` choose the same in Node and in a plugin. */
const CHOOSE = `
  let seed = 1;
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const pick = (list) => list[below(list.length)];
  const some = (list, most) => Array.from({ length: below(most + 1) }, () => pick(list));
  const many = (count, work) => Array.from({ length: count }, work);
  const ENCODINGS = ["utf8", "utf16le", "latin1", "ascii", "hex", "base64", "base64url"];
  const BYTES = [0, 65, 97, 0x7f, 0x80, 0x9f, 0xa0, 0xbf, 0xc0, 0xc3, 0xd8, 0xdc, 0xe0, 0xe2, 0xed, 0xf0, 0xf4, 0xf5, 0xff];
  const CHARS = [..."aF09+/-_= \\né€😀", "\\ud800", "\\udc00"];`;

sameAsNode({
  "short texts, well-formed or not, in every encoding": `${CHOOSE}
    return [
      many(600, () => escape(Buffer.from(some(BYTES, 6)).toString(pick(ENCODINGS)))),
      many(600, () => Buffer.from(some(CHARS.slice(0, 3 + below(20)), 7).join(""), pick(ENCODINGS)).join()),
      many(200, () => { const target = Buffer.alloc(below(9)); return [target.write(some(CHARS, 5).join(""), pick(["utf8", "utf16le", "latin1"])), target.join()]; }),
      many(100, () => new TextEncoder().encodeInto(some(CHARS, 5).join(""), new Uint8Array(below(9)))),
      await failures(many(100, () => { const text = some(CHARS.slice(0, 11), 6).join(""); return () => atob(text); })),
    ];`,

  "long texts, cut at any byte": `
    const text = "aé€😀".repeat(300_000);
    const bytes = Buffer.from(text);
    const written = [2000, 2001, 2002, 2003, 2_500_001].map((size) => Buffer.alloc(size).write(text));
    const again = ["base64", "hex", "latin1", "utf16le"].map((name) => Buffer.from(bytes.toString(name), name).equals(bytes));
    return [bytes.length, bytes.toString() === text, bytes.toString("utf8", 2, 999).slice(-9), written, again];`,

  "a stream decodes the same wherever its chunks end": `${CHOOSE}
    const decodeAll = (write, end) => escape(many(4, () => write(Buffer.from(some(BYTES, 3)))).join("") + end());
    return [
      many(400, () => { const decoder = new stringDecoder.StringDecoder(pick(ENCODINGS)); return decodeAll((bytes) => decoder.write(bytes), () => decoder.end()); }),
      many(100, () => { const decoder = new TextDecoder(pick(["utf-8", "utf-16be", "shift_jis", "koi8-r"])); return decodeAll((bytes) => decoder.decode(bytes, { stream: true }), () => decoder.decode()); }),
      await failures(["utf-8", "utf-16le"].map((name) => () => new TextDecoder(name, { fatal: true }).decode(Uint8Array.of(0xff)))),
      nodeBuffer.transcode(Buffer.from("é€"), "utf8", "latin1"), await attempt(() => nodeBuffer.transcode(Buffer.from("a"), "utf8", "hex")),
    ];`,

  "searching and filling": `${CHOOSE}
    const text = (most) => some([..."ab"], most).join("");
    return [
      many(800, () => Buffer.from(text(8))[pick(["indexOf", "lastIndexOf"])](pick([text(3), Buffer.from(text(2)), 97]), below(24) - 12)),
      many(100, () => Buffer.alloc(9).fill(text(4), below(4), 4 + below(6)).join()),
    ];`,

  "a URL's parts, after parsing and after each setter": `${CHOOSE}
    const PARTS = ["href", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];
    const STARTS = ["https://", "file://", "git://", "git:", "git:/./", "blob:https://"];
    const PIECES = ["a", "é", "@", ":", ":80", "/", "//", "?", "#", "[::1]", "..", " ", "u:p@"];
    const show = (url) => [...PARTS, "origin"].map((part) => url[part]).join("|");
    return many(600, () => {
      const url = URL.parse(pick(STARTS) + some(PIECES, 5).join(""));
      if (!url) return null;
      const before = show(url);
      url[pick(PARTS.slice(1))] = some(PIECES, 2).join("");
      return [before, show(url)];
    });`,

  "readline splits at every kind of line end": `${CHOOSE}
    const inputs = many(60, () => many(3, () => some(["a", "b", "\\n", "\\n", "\\n", "\\r\\n", pick(["\\r", "\\u2028", "c"])], 6).join("")));
    return each(inputs, (chunks) => Array.fromAsync(readline.createInterface({ input: stream.Readable.from(chunks), crlfDelay: Infinity })));`,

  "an error's stack starts with its code, and small Buffers can't lose their shared memory": `
    const firstLine = (work) => { try { work(); } catch (error) { return error.stack.split("\\n")[0]; } };
    const small = Buffer.from("abc");
    return [
      [() => path.join(1), () => Buffer.from("", "none"), () => Buffer.alloc(1).readInt16LE(), () => atob("*")].map(firstLine),
      await failures([
        () => structuredClone(small, { transfer: [small.buffer] }),
        () => new ReadableStream({ type: "bytes", start: (controller) => controller.enqueue(small) }),
      ]),
      small.toString(),
    ];`,
});
