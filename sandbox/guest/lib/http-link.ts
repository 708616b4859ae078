// Carries a request of `node:http` over the HTTP effect, so that it needs no more permission than `fetch` does, and
// has its secrets, examples, replay and proxies. Node's client writes the request to this link as to a socket, and
// reads the response from it. A request that `fetch` can't express, such as an upgrade, gets a real connection.
import { Buffer } from "node:buffer";
import { type FetchHead, findHeader, type HeaderList } from "../../effects/http/requests.ts";
import type { Addresses, TlsSession, TlsSettings } from "../../effects/sockets/requests.ts";
import { perform, performSync } from "../bridge.ts";
import { Connection, probeSession, untilCalled } from "./connection.ts";
import { networkError } from "./net/errors.ts";
import type { Handshake, Link, Target } from "./net/link.ts";
import { allMethods, HTTPParser, type ShownHead } from "./node/bindings/http_parser.ts";

interface RequestHead {
  method: string;
  path: string;
  headers: HeaderList;
}

/** These describe one connection, and the host's client has its own. */
const HOP_HEADERS = /^(host|connection|keep-alive|content-length|transfer-encoding|expect)$/i;
/** The encodings that the host decompresses, in order to search a body for secrets. */
const DECODED = /^((x-)?gzip|deflate|br|zstd)(\s*,\s*((x-)?gzip|deflate|br|zstd))*$/i;
/** A path that a URL would change: one that isn't from the root, or has a dot segment, a backslash or a fragment. */
const UNUSUAL_PATH = /^(?!\/)|^[^?]*(\\|\/(\.|%2e){1,2}(\/|\?|$))|#/i;

const toWire = (text: string): Buffer => Buffer.from(text, "latin1");

function canBeFetched({ method, path, headers }: RequestHead, origin: string): boolean {
  const hasBody = Number(findHeader(headers, "content-length")) > 0 || findHeader(headers, "transfer-encoding");
  const host = findHeader(headers, "host");
  return (
    !/^(CONNECT|TRACE|)$/.test(method) &&
    !(hasBody && /^(GET|HEAD)$/.test(method)) &&
    !findHeader(headers, "upgrade") &&
    !UNUSUAL_PATH.test(path) &&
    (!host || URL.parse(`${origin.split("/")[0]}//${host}`)?.origin === URL.parse(origin)?.origin)
  );
}

function toShownHead({ status, statusText, headers, body }: FetchHead): ShownHead {
  const isDecoded = body !== null && DECODED.test(findHeader(headers, "content-encoding") ?? "");
  const kept = headers.filter(([name]) => !(isDecoded && /^content-(encoding|length)$/i.test(name)));
  return { status, statusText, rawHeaders: kept.flat() };
}

export class HttpLink implements Link {
  /** The parser shows this, and takes only the framing from the wire: a redacted body may not have its stated length. */
  shownHead: ShownHead | undefined;
  readonly #target: Target;
  readonly #origin: string;
  readonly #parser = new HTTPParser();
  readonly #closed = new AbortController();
  /** Resolves when it is known how the request goes: to a real connection, or to nothing for the HTTP effect. */
  readonly #route = Promise.withResolvers<Connection | undefined>();
  readonly #whole = Promise.withResolvers<void>();
  #connection: Connection | undefined;
  #settings: TlsSettings | undefined;
  #head: RequestHead | undefined;
  /** The bytes that were written before the route was known. */
  #early: Uint8Array[] | undefined = [];
  readonly #body: Uint8Array[] = [];
  #response: AsyncGenerator<Uint8Array, undefined> | undefined;
  /** The response's body in the host, while it is open. */
  #openBody: number | null = null;
  #isAnswered = false;

  constructor(target: Target) {
    const { scheme, host, port } = target;
    this.#target = target;
    this.#origin = `${scheme}://${host.includes(":") ? `[${host}]` : host}:${port}`;
    this.#route.promise.catch(() => undefined); // The write that failed reports it.
    const parser = this.#parser;
    parser.initialize(HTTPParser.REQUEST, undefined, Infinity);
    parser[HTTPParser.kOnHeadersComplete] = (
      _major: number,
      _minor: number,
      raw: string[],
      method: number,
      path: string,
    ) => {
      const headers = raw.flatMap<[string, string]>((name, at) => (at % 2 ? [] : [[name, raw[at + 1] ?? ""]]));
      this.#head = { method: allMethods[method] ?? "", path, headers };
    };
    parser[HTTPParser.kOnBody] = (bytes: Uint8Array) => this.#body.push(bytes);
    parser[HTTPParser.kOnMessageComplete] = () => this.#whole.resolve();
  }

  get addresses(): Addresses | undefined {
    return this.#connection?.addresses;
  }

  get isFinished(): boolean {
    return this.#isAnswered || this.#closed.signal.aborted;
  }

  open(): Promise<void> {
    return untilCalled();
  }

  async secure(settings: TlsSettings): Promise<Handshake> {
    this.#settings = settings;
    let session: TlsSession | undefined;
    return { isVerified: true, getSession: () => (session ??= probeSession(this.#target, settings)) };
  }

  async #connect(): Promise<Connection> {
    const connection = new Connection(this.#target);
    this.#connection = connection;
    await connection.open();
    if (!this.#settings) return connection;
    const { findFault } = require("./node/internal/tls/session.ts") as typeof import("./node/internal/tls/session.ts");
    const fault = findFault((await connection.secure(this.#settings)).getSession(), this.#target.host);
    if (fault) throw fault;
    return connection;
  }

  async write(bytes: Uint8Array): Promise<void> {
    this.#closed.signal.throwIfAborted();
    if (this.#connection) return this.#connection.write(bytes);
    const parsed = this.#parser.execute(bytes);
    if (!this.#early) {
      if (parsed instanceof Error) throw parsed;
      return;
    }
    this.#early.push(Buffer.from(bytes));
    if (!this.#head && !(parsed instanceof Error)) return;
    const early = this.#early;
    this.#early = undefined;
    const isOrdinary = this.#head && !(parsed instanceof Error) && canBeFetched(this.#head, this.#origin);
    this.#route.resolve(isOrdinary ? undefined : this.#connect());
    await (await this.#route.promise)?.write(Buffer.concat(early));
  }

  async #fetch({ method, path, headers }: RequestHead): Promise<FetchHead> {
    const sent = headers.filter(([name]) => !HOP_HEADERS.test(name));
    if (!findHeader(sent, "accept-encoding")) sent.push(["accept-encoding", "identity"]);
    const effect = { op: "net.fetch", url: this.#origin + path, method, headers: sent, redirect: "manual" } as const;
    const body = this.#body.length > 0 ? Buffer.concat(this.#body.splice(0)) : undefined;
    return (await perform<FetchHead>(effect, body, this.#closed.signal)).value;
  }

  /** Yields the response as it would come over a wire. */
  async *#respond(request: RequestHead): AsyncGenerator<Uint8Array, undefined> {
    if (findHeader(request.headers, "expect")) yield toWire("HTTP/1.1 100 Continue\r\n\r\n");
    await this.#whole.promise;
    const head = await this.#fetch(request);
    const { body } = head;
    this.shownHead = toShownHead(head);
    this.#openBody = body;
    this.#isAnswered = body === null;
    const framing = body === null ? "Content-Length: 0" : "Transfer-Encoding: chunked";
    yield toWire(`HTTP/1.1 200 OK\r\nConnection: close\r\n${framing}\r\n\r\n`);
    while (body !== null) {
      const { payload } = await perform({ op: "net.read", body }, undefined, this.#closed.signal);
      if (payload === undefined) {
        [this.#openBody, this.#isAnswered] = [null, true];
        yield toWire("0\r\n\r\n");
        return;
      }
      const bytes = typeof payload === "string" ? Buffer.from(payload) : payload;
      if (bytes.length > 0) yield Buffer.concat([toWire(`${bytes.length.toString(16)}\r\n`), bytes, toWire("\r\n")]);
    }
  }

  async read(): Promise<Uint8Array | undefined> {
    const connection = await this.#route.promise;
    if (connection) return connection.read();
    this.#response ??= this.#respond(this.#head as RequestHead);
    try {
      return (await this.#response.next()).value;
    } catch (error) {
      // The server closed the connection early. At the end of the stream, Node reports that in its own words.
      if (/^UND_ERR_(SOCKET|RES_CONTENT_LENGTH_MISMATCH)$/.test(String((error as { code?: unknown }).code)))
        return undefined;
      throw error;
    }
  }

  async end(): Promise<void> {
    await this.#connection?.end();
  }

  close(reset: boolean): void {
    this.#closed.abort(networkError("ECANCELED", "The socket was closed."));
    this.#parser.close();
    this.#connection?.close(reset);
    const body = this.#openBody;
    this.#openBody = null;
    try {
      if (body !== null) performSync({ op: "net.close", body });
    } catch {
      // The call has ended, and the body was closed with it.
    }
  }
}
