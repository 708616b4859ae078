import type { Payload } from "../../../protocol.ts";
import { concat, isBinary, toBytes } from "../shared/bytes.ts";
import { getTag } from "../shared/tags.ts";

/** Supplies a body's chunks on demand. `read` resolves to `undefined` at the end. */
export interface Source {
  read(): Promise<Uint8Array | undefined>;
  cancel(reason?: unknown): unknown;
}

export const loadCodec = (): typeof import("../codec.ts") => require("../codec.ts");
const loadFormData = (): typeof import("../form-data.ts") => require("../form-data.ts");
const loadBlob = (): typeof import("../blob.ts") => require("../blob.ts");

const payloadToBytes = (payload: Payload): Uint8Array =>
  typeof payload === "string" ? loadCodec().encode(payload) : payload;

function sourceFromPayload(payload: Payload): Source {
  const chunks = payload.length > 0 ? [payload] : [];
  // The bytes are copied, because a stream detaches the buffer that it is given, and a cloned body may share this one.
  return { read: async () => chunks.splice(0).map((chunk) => payloadToBytes(chunk).slice())[0], cancel() {} };
}

function sourceFromIterable(iterable: AsyncIterable<unknown>): Source {
  const iterator = iterable[Symbol.asyncIterator]();
  return {
    async read() {
      const { done, value } = await iterator.next();
      if (done) return undefined;
      return isBinary(value) ? toBytes(value).slice() : loadCodec().encode(String(value));
    },
    cancel: () => iterator.return?.(),
  };
}

/** A body's data. The stream is created only on demand, so that `response.json()` doesn't load web streams. */
export class Content {
  #from: Payload | Source | undefined;
  #stream: ReadableStream | undefined;
  #used = false;

  constructor(from: Payload | Source | undefined, stream?: ReadableStream) {
    this.#from = from;
    this.#stream = stream;
  }

  get used(): boolean {
    // The standard's "disturbed" flag has no accessor of its own. This is where `stream.isDisturbed` finds it.
    return this.#used || Object(this.#stream)[Symbol.for("nodejs.stream.disturbed")] === true;
  }

  get unusable(): boolean {
    return this.used || this.#stream?.locked === true;
  }

  get stream(): ReadableStream {
    if (this.#stream) return this.#stream;
    const source = this.#source();
    this.#stream = new ReadableStream(
      {
        type: "bytes",
        async pull(controller) {
          let chunk = await source.read();
          while (chunk?.length === 0) chunk = await source.read();
          if (chunk) return controller.enqueue(chunk as Uint8Array<ArrayBuffer>);
          controller.close();
          controller.byobRequest?.respond(0);
        },
        cancel: async (reason) => void (await source.cancel(reason)),
      },
      // Nothing is read ahead, because an isolate is discarded if its call ends while a read is pending.
      { highWaterMark: 0 },
    );
    if (this.#used) this.#stream.getReader();
    return this.#stream;
  }

  #source(): Source {
    const from = this.#from ?? "";
    this.#from = undefined;
    return typeof from === "string" || from instanceof Uint8Array ? sourceFromPayload(from) : from;
  }

  #use(): void {
    if (this.unusable) throw new TypeError("Body is unusable: Body has already been read");
    this.#used = true;
  }

  async *chunks(): AsyncGenerator<Uint8Array> {
    this.#use();
    const reader = this.#stream?.getReader();
    const source = this.#source();
    for (;;) {
      const { done, value } = await (reader?.read() ?? source.read().then((value) => ({ done: !value, value })));
      if (done) return;
      if (!(value instanceof Uint8Array)) throw new TypeError("Received non-Uint8Array chunk");
      yield value;
    }
  }

  /** Reads the whole body. A body that was given as text stays text. */
  async payload(): Promise<Payload> {
    const from = this.#from;
    if (typeof from !== "string" && !(from instanceof Uint8Array)) return concat(await Array.fromAsync(this.chunks()));
    this.#use();
    return from;
  }

  clone(): Content {
    if (this.unusable) throw new TypeError("Body has already been consumed.");
    if (typeof this.#from === "string" || this.#from instanceof Uint8Array) return new Content(this.#from);
    const [mine, theirs] = this.stream.tee();
    this.#stream = mine;
    return new Content(undefined, theirs);
  }

  /** Moves the body to a new Content, for `new Request(request)`, and marks this one as used. */
  transfer(): Content {
    this.#use();
    const moved = new Content(this.#from, this.#stream);
    this.#from = this.#stream = undefined;
    return moved;
  }
}

/** Turns the `body` of a Request or Response into its content and its default Content-Type. */
export function extractContent(body: unknown): { content: Content; type?: string } {
  if (isBinary(body)) return { content: new Content(toBytes(body).slice()) };
  const tag = getTag(body);
  if (tag === "URLSearchParams") {
    return { content: new Content(String(body)), type: "application/x-www-form-urlencoded;charset=UTF-8" };
  }
  if (tag === "FormData") return extractContent(loadFormData().toMultipart(body as import("../form-data.ts").FormData));
  if (tag === "Blob" || tag === "File") {
    const blob = body as Blob;
    return { content: new Content(loadBlob().getBlobBytes(blob)), type: blob.type };
  }
  if (tag === "ReadableStream") {
    const content = new Content(undefined, body as ReadableStream);
    if (content.unusable) throw new TypeError("Response body object should not be disturbed or locked");
    return { content };
  }
  if (typeof body === "object" && body !== null && Symbol.asyncIterator in body) {
    return { content: new Content(sourceFromIterable(body as AsyncIterable<unknown>)) };
  }
  return { content: new Content(String(body)), type: "text/plain;charset=UTF-8" };
}
