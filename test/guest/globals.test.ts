import { sameAsNode } from "./compare.ts";

sameAsNode({
  "Buffer's encodings": `
    const encodings = ["utf8", "UTF-8", "utf16le", "latin1", "ascii", "hex", "base64", "base64url"];
    const texts = ["", "é€😀", "\\ud800x", "aGk=", "aGk", "a G\\nk-_+/", "aGk=aGk=", "a", "0fF0z1", "abc"];
    const bytes = Buffer.from([0xef, 0xbb, 0xbf, 0xfb, 0xff, 0xe2, 0x82, 65, 0, 0xd8]);
    const long = "a" + "😀".repeat(70000);
    return [
      encodings.map((encoding) => [bytes.toString(encoding), bytes.toString(encoding, 2, 7), Buffer.isEncoding(encoding)]).map((row) => JSON.stringify(row)),
      encodings.map((encoding) => texts.slice(/base|hex/.test(encoding) ? 3 : 0).map((text) => Buffer.from(text, encoding).join())),
      Buffer.byteLength("é€😀"), Buffer.byteLength("aGk=", "base64"), Buffer.byteLength(long), Buffer.from(long).toString() === long,
      atob(" aGk "), btoa("é"), await failures([() => atob("a"), () => atob("*"), () => btoa("€")]),
    ];`,

  "Buffer's methods": `
    const b = Buffer.alloc(8, "ab");
    const shared = Buffer.from(b.buffer, b.byteOffset, 4);
    const wrote = [b.write("é€", 4), b.write("ff", 1, "hex"), b.writeUInt16BE(258, 6), Buffer.alloc(2).write("__8", "base64url")];
    return [
      wrote, b, shared, b.subarray(1, 3), b.slice(-2), b.readUInt32LE(0), b.readBigUInt64BE(), JSON.stringify(b), Buffer.from(JSON.parse(JSON.stringify(b))),
      b.indexOf("é"), b.indexOf(new Uint8Array([1, 2])), b.includes(98), b.lastIndexOf("a"), b.equals(new Uint8Array(b)), Buffer.compare(b, shared),
      Buffer.concat([b, new Uint8Array([1])], 10), Buffer.from(new Uint16Array([1, 258])), Buffer.from([257, -1]), b instanceof Uint8Array,
      Buffer.isBuffer(b.map((x) => x)), Buffer.isBuffer(new Uint8Array()), \`\${Buffer.from("t")}\`, nodeBuffer.Buffer === Buffer, nodeBuffer.isUtf8(b), nodeBuffer.isAscii(Buffer.from("a")),
      await failures([() => Buffer.from(5), () => Buffer.from(undefined), () => Buffer.from({}), () => Buffer.from("", "utf9"), () => b.toString("utf9"), () => Buffer.alloc(-1),
        () => Buffer.alloc("1"), () => Buffer.concat(["a"]), () => b.readUInt32BE(6), () => b.writeUInt8(256), () => Buffer.byteLength(1)]),
    ];`,

  "text codecs": `
    const [decoder, bytes, target] = [new TextDecoder(), new TextEncoder().encode("\\ufeffé😀"), new Uint8Array(3)];
    return [
      bytes, decoder.decode(bytes), [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })), new TextEncoder().encodeInto("aé€", target), target,
      new TextDecoder("utf-16le").decode(Uint16Array.of(233)), new TextDecoder("iso-8859-2").decode(Uint8Array.of(0xb1)), new TextDecoder("sjis").decode(Uint8Array.of(0x82, 0xa0)),
      new TextDecoder("latin1").encoding, util.TextEncoder === TextEncoder, new stringDecoder.StringDecoder("utf8").write(bytes.subarray(3, 7)),
      await failures([() => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(255)), () => new TextDecoder("utf9"), () => decoder.decode("text")]),
    ];`,

  URL: `
    const url = new URL("../a b/é?x=1&x=2#h", "HTTPS://u:p@Example.COM:443/p/q/r");
    url.searchParams.append("y", "a b&é"); url.port = "8080";
    const params = new URLSearchParams({ b: "2", a: "1" });
    params.sort();
    return [
      [url.href, url.origin, url.pathname, url.searchParams.getAll("x"), url.searchParams instanceof URLSearchParams, JSON.stringify(url), util.inspect(url)], [...params], params.size, util.inspect(params),
      ["http://bücher.example", "http://xn--bcher-kva.example", "http://0x7f.1", "http://[::1]:80/", "mailto:a@b", "http://a b", "nope"].map((text) => URL.parse(text)?.href),
      URL.parse("http://a") instanceof URL, URL.canParse("/a"), await attempt(() => new URL("/a"), "message", "input"),
      nodeUrl.pathToFileURL("/a b/#?%é/").href, nodeUrl.fileURLToPath("file:///a%20b"), nodeUrl.domainToUnicode("xn--bcher-kva.example"), nodeUrl.format(url, { auth: false, fragment: false }),
      { ...nodeUrl.parse("http://a.example/b?c=1#d", true) }, nodeUrl.resolve("/a/b", "c"), nodeUrl.format({ protocol: "https", host: "a", pathname: "b", query: { c: [1, 2] } }),
      querystring.parse("a=1&a=2&b=x+y%zz&c&__proto__=1&d==").a, Object.entries(querystring.parse("b=x+y%zz&c&d==%C3%A9")), querystring.stringify({ a: [1, "é b"], b: null, c: {} }),
    ];`,

  structuredClone: `
    const bytes = new Uint8Array([1, 2, 3]);
    const value = { date: new Date(5), map: new Map([[{ k: 1 }, new Set([1n])]]), bytes, view: bytes.subarray(1), buffer: Buffer.alloc(1), holes: [1, , NaN], instance: new (class { a = 1; })() };
    const loop = { pattern: /a/gi, error: new RangeError("m", { cause: 1 }) };
    loop.self = loop;
    const [copy, looped, moved] = [structuredClone(value), structuredClone(loop), new ArrayBuffer(2)];
    return [
      copy, copy.view.buffer === copy.bytes.buffer, copy.bytes.buffer === bytes.buffer, 1 in copy.holes, looped.self === looped, String(looped.pattern), looped.error instanceof RangeError, looped.error.cause,
      Object.keys(structuredClone(JSON.parse('{"__proto__":1}'))), structuredClone(moved, { transfer: [moved] }), moved.detached,
      await failures([() => structuredClone({ f() {} }), () => structuredClone(Symbol()), () => structuredClone(new WeakMap())]),
    ];`,

  "events and aborts": `
    const [seen, target, controller] = [[], new EventTarget(), new AbortController()];
    const listener = (event) => seen.push([event.type, event.detail, event.target === target]);
    target.addEventListener("a", listener); target.addEventListener("a", listener);
    target.addEventListener("a", { handleEvent: (event) => event.preventDefault() }, { once: true });
    target.addEventListener("a", () => seen.push("until aborted"), { signal: controller.signal });
    const any = AbortSignal.any([controller.signal, new AbortController().signal]);
    any.onabort = () => seen.push("any");
    seen.push(target.dispatchEvent(new CustomEvent("a", { detail: 1, cancelable: true })));
    controller.abort(); controller.abort("again");
    seen.push(target.dispatchEvent(new Event("a", { cancelable: true })));
    const error = new DOMException("m", "NotFoundError");
    return [seen, failure(any.reason, "message"), any.reason === controller.signal.reason, AbortSignal.abort(null).aborted, [error instanceof Error, String(error), error.code],
      await failures([() => any.throwIfAborted(), () => new AbortSignal(), () => AbortSignal.timeout("1"), () => AbortSignal.any([1])])];`,

  "Blob and web streams": `
    const blob = new Blob(["é", Uint8Array.of(65), new Blob(["z"])], { type: "Text/Plain" });
    const upper = new TransformStream({ transform: (chunk, controller) => controller.enqueue(chunk.toUpperCase()) });
    const written = [];
    await ReadableStream.from(["a", "b"]).pipeThrough(upper).pipeThrough(new TextEncoderStream()).pipeTo(new WritableStream({ write: (chunk) => void written.push(chunk) }));
    const roundTrip = (format) => new Response(blob.stream().pipeThrough(new CompressionStream(format)).pipeThrough(new DecompressionStream(format))).text();
    const file = new File([blob], "n", { lastModified: 5 });
    return [blob.size, blob.type, await blob.text(), await blob.slice(-2, -1).arrayBuffer(), [file.name, file.lastModified, file instanceof Blob], written,
      await each(["gzip", "deflate", "deflate-raw"], roundTrip), await attempt(() => Array.fromAsync(blob.stream().pipeThrough(new DecompressionStream("gzip"))))];`,

  "web crypto": `
    const data = new TextEncoder().encode("data");
    const key = await crypto.subtle.importKey("raw", data, { name: "HMAC", hash: "SHA-256" }, false, ["sign", "verify"]);
    const signature = await crypto.subtle.sign("HMAC", key, data);
    const derive = async (name) => crypto.subtle.deriveBits({ name, hash: "SHA-1", salt: data, info: data, iterations: 2 }, await crypto.subtle.importKey("raw", data, name, false, ["deriveBits"]), 64);
    return [
      await each(["SHA-1", "sha-256", { name: "SHA-384" }, "SHA-512"], (name) => crypto.subtle.digest(name, data)), signature, key.algorithm, key instanceof CryptoKey,
      await crypto.subtle.verify("HMAC", key, signature, data), await crypto.subtle.verify("HMAC", key, data, data), await each(["PBKDF2", "HKDF"], derive),
      /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(crypto.randomUUID()), new Set(crypto.getRandomValues(new BigUint64Array(8))).size,
      await failures([() => crypto.subtle.digest("MD5", data), () => crypto.subtle.digest("SHA-1", "text"), () => crypto.getRandomValues(new Float32Array(1)), () => crypto.getRandomValues(new Uint8Array(65537))]),
    ];`,

  "timers fire in order": `
    const seen = [];
    const made = Array.from({ length: 6 }, (_, id) => setTimeout(() => seen.push(id), 5));
    made[1].refresh(); clearTimeout(made[2]); clearTimeout(+made[3]); made[4].close();
    await timers.setTimeout(30);
    let ticks = 0;
    await new Promise((resolve) => setInterval(function () { if (++ticks === 3) resolve(clearInterval(this)); }, 1));
    await timers.setTimeout(5);
    return [seen, ticks];`,

  "timers, process and performance": `
    const [seen, started, before] = [[], process.hrtime(), performance.now()];
    setTimeout((word) => seen.push(word), 2, "timeout"); clearTimeout(setTimeout(() => seen.push("never"), 1));
    setImmediate(() => seen.push("immediate")); process.nextTick((word) => seen.push(word), "tick");
    await timers.setTimeout(10);
    for await (const word of timers.setInterval(1, "interval")) if (seen.push(word) > 4) break;
    performance.mark("a", { startTime: 1 }); performance.mark("b", { startTime: 3 });
    return [seen.sort(), await util.promisify(setTimeout)(1, "value"), performance.now() > before, process.hrtime(started).map((part) => part >= 0), typeof process.hrtime.bigint(),
      performance.measure("m", "a", "b").duration, process.cwd(), process.env.HOME, os.EOL, typeof navigator.userAgent,
      await attempt(() => timers.setTimeout(60000, 0, { signal: AbortSignal.timeout(1) }), "message")];`,
});
