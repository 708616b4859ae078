// Node's HTTP parser is llhttp. This runs the WebAssembly build of it that undici ships.
import { Buffer } from "node:buffer";
import { networkError } from "../../net/errors.ts";
import { createLlhttp, type Llhttp } from "../../net/llhttp.ts";

/** In llhttp's order, which is how it names a method to JavaScript. */
export const allMethods: string[] = (
  "DELETE GET HEAD POST PUT CONNECT OPTIONS TRACE COPY LOCK MKCOL MOVE PROPFIND PROPPATCH SEARCH UNLOCK BIND REBIND " +
  "UNBIND ACL REPORT MKACTIVITY CHECKOUT MERGE M-SEARCH NOTIFY SUBSCRIBE UNSUBSCRIBE PATCH PURGE MKCALENDAR LINK " +
  "UNLINK SOURCE"
).split(" ");
export const methods: string[] = [...allMethods, "QUERY"];

const MAX_HEADER_BYTES = 16_384;
const PAUSED_UPGRADE = 22;
const LENIENCIES = ["headers", "chunked_length", "keep_alive", "transfer_encoding", "version", "optional_cr_before_lf"];

/** The head of a response that didn't come over a wire. It is shown in place of the one that was parsed. */
export interface ShownHead {
  status: number;
  statusText: string;
  rawHeaders: string[];
}

const parsersByPointer = new Map<number, HTTPParser>();
let llhttp: Llhttp;

export class HTTPParser {
  static readonly REQUEST = 1;
  static readonly RESPONSE = 2;
  static readonly kOnMessageBegin = 0;
  static readonly kOnHeaders = 1;
  static readonly kOnHeadersComplete = 2;
  static readonly kOnBody = 3;
  static readonly kOnMessageComplete = 4;
  static readonly kOnExecute = 5;
  static readonly kOnTimeout = 6;
  static readonly kLenientNone = 0;
  static readonly kLenientAll = 1;

  /** Node sets these: the callbacks, under the numbers above, and the socket that is parsed. */
  [callback: number]: ((...args: never[]) => unknown) | null;
  declare socket?: { _handle?: { link?: { shownHead?: ShownHead } } } | null;

  #pointer = 0;
  #maxHeaderBytes = MAX_HEADER_BYTES;
  #headerBytes = 0;
  /** A request's URL, or a response's status text. */
  #firstLine = "";
  /** Names and values in turn. The last may be unfinished. */
  #headers: string[] = [];
  #isRunning = false;
  #thrown: { error: unknown } | undefined;

  static #load(): Llhttp {
    // An error must not unwind through WebAssembly, which would leave its stack in use.
    const on =
      <Args extends unknown[]>(handle: (parser: HTTPParser, ...args: Args) => unknown) =>
      (pointer: number, ...args: Args): number => {
        const parser = parsersByPointer.get(pointer) as HTTPParser;
        try {
          return Number(handle(parser, ...args) ?? 0);
        } catch (error) {
          parser.#thrown = { error };
          return -1;
        }
      };
    const onText = (add: (parser: HTTPParser, text: string) => void): ReturnType<typeof on<[number, number]>> =>
      on((parser, at: number, length: number) => {
        parser.#headerBytes += length;
        if (parser.#headerBytes > parser.#maxHeaderBytes) return -1;
        return add(parser, llhttp.view(at, length).toString("latin1"));
      });
    const onFirstLine = onText((parser, text) => {
      parser.#firstLine += text;
    });
    return createLlhttp({
      wasm_on_message_begin: on((parser) => parser.#forgetHead()),
      wasm_on_url: onFirstLine,
      wasm_on_status: onFirstLine,
      wasm_on_header_field: onText((parser, text) => parser.#addToHeaders(text, 1)),
      wasm_on_header_value: onText((parser, text) => parser.#addToHeaders(text, 0)),
      wasm_on_headers_complete: on((parser, status: number, upgrade: number, keepAlive: number) =>
        parser.#onHead(status, upgrade !== 0, keepAlive !== 0),
      ),
      wasm_on_body: on((parser, at: number, length: number) => {
        parser.#call(HTTPParser.kOnBody, Buffer.from(llhttp.view(at, length)));
      }),
      wasm_on_message_complete: on((parser) => {
        if (parser.#headers.length > 0) parser.#call(HTTPParser.kOnHeaders, parser.#takeHeaders(), ""); // Trailers.
        parser.#call(HTTPParser.kOnMessageComplete);
      }),
    });
  }

  #call(callback: number, ...args: unknown[]): unknown {
    return this[callback]?.(...(args as never[]));
  }

  #forgetHead(): void {
    [this.#firstLine, this.#headers, this.#headerBytes] = ["", [], 0];
  }

  /** A name or a value may come in parts. `parity` is that of the list's length while such a part is its last item. */
  #addToHeaders(text: string, parity: number): void {
    const headers = this.#headers;
    headers.push(headers.length > 0 && headers.length % 2 === parity ? headers.pop() + text : text);
  }

  #takeHeaders(): string[] {
    const headers = this.#headers.map((text) => text.replace(/[ \t]+$/, ""));
    this.#forgetHead();
    return headers;
  }

  #onHead(status: number, isUpgrade: boolean, keepsAlive: boolean): unknown {
    const [pointer, line, headers] = [this.#pointer, this.#firstLine, this.#takeHeaders()];
    const version = [llhttp.llhttp_get_http_major(pointer), llhttp.llhttp_get_http_minor(pointer)];
    const shown = status >= 200 ? this.socket?._handle?.link?.shownHead : undefined;
    const head =
      llhttp.llhttp_get_type(pointer) === HTTPParser.REQUEST
        ? [headers, llhttp.llhttp_get_method(pointer), line, undefined, undefined]
        : [shown?.rawHeaders ?? headers, undefined, undefined, shown?.status ?? status, shown?.statusText ?? line];
    return this.#call(HTTPParser.kOnHeadersComplete, ...version, ...head, isUpgrade, keepsAlive);
  }

  initialize(type: number, _resource?: unknown, maxHeaderBytes = 0, isLenient = 0): void {
    llhttp ??= HTTPParser.#load();
    this.close();
    this.#pointer = llhttp.llhttp_alloc(type);
    parsersByPointer.set(this.#pointer, this);
    this.#maxHeaderBytes = maxHeaderBytes || MAX_HEADER_BYTES;
    this.#forgetHead();
    for (const name of isLenient ? LENIENCIES : []) llhttp[`llhttp_set_lenient_${name}`]?.(this.#pointer, 1);
  }

  /** Returns how many of the bytes were parsed, or an error. `step` calls llhttp, and gives its status. */
  #run(step: () => number, at: number, length: number): number | Error {
    this.#isRunning = true;
    const status = step();
    this.#isRunning = false;
    const thrown = this.#thrown;
    this.#thrown = undefined;
    if (thrown) throw thrown.error;
    if (status === 0) return length;
    const bytesParsed = length && llhttp.llhttp_get_error_pos(this.#pointer) - at;
    if (status === PAUSED_UPGRADE) return bytesParsed;
    const [code, reason] =
      this.#headerBytes > this.#maxHeaderBytes
        ? ["HPE_HEADER_OVERFLOW", "Header overflow"]
        : [
            llhttp.readText(llhttp.llhttp_errno_name(status)),
            llhttp.readText(llhttp.llhttp_get_error_reason(this.#pointer)),
          ];
    return Object.assign(networkError(code, "Parse Error"), { reason, bytesParsed });
  }

  execute(bytes: Uint8Array): number | Error {
    const at = llhttp.malloc(bytes.length);
    llhttp.view(at, bytes.length).set(bytes);
    try {
      return this.#run(() => llhttp.llhttp_execute(this.#pointer, at, bytes.length), at, bytes.length);
    } finally {
      llhttp.free(at);
    }
  }

  finish(): Error | undefined {
    const result = this.#isRunning || !this.#pointer ? 0 : this.#run(() => llhttp.llhttp_finish(this.#pointer), 0, 0);
    return result instanceof Error ? result : undefined;
  }

  close(): void {
    if (!this.#pointer || this.#isRunning) return;
    parsersByPointer.delete(this.#pointer);
    llhttp.llhttp_free(this.#pointer);
    this.#pointer = 0;
  }

  free(): void {
    this.close();
  }

  remove(): void {}
}
