// Replaces the SDK's stdio transport, which closes at an overlong line, and never responds to one that it can't parse.

import type { Readable, Writable } from "node:stream";
import {
  INVALID_REQUEST,
  type JSONRPCMessage,
  PARSE_ERROR,
  parseJSONRPCMessage,
  type RequestId,
  type Transport,
} from "@modelcontextprotocol/server";
import { errorMessage } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { parseKeepingDigits } from "../../base/numbers.ts";
import { size } from "../shared/words.ts";
import { MAX_MESSAGE_BYTES } from "./endpoint.ts";

const NEWLINE = 0x0a;
/** This much is kept from each end of an overlong line, to find its request id. */
const END_BYTES = 512;

/** How long open requests may still run after the client has closed its end, as in `echo ... | rho mcp`. */
const DRAIN_MS = 1500;

// These find the request's "id" at the start or end of an overlong line, and never an "id" nested in its params.
const ID = String.raw`"id"\s*:\s*(-?\d{1,15}|"[\w.:-]*")`;
const FLAT = String.raw`"\w+"\s*:\s*"[\w./]*"`;
const ID_FIRST = new RegExp(String.raw`^\s*\{(?:\s*${FLAT}\s*,)*\s*${ID}\s*,`);
const ID_LAST = new RegExp(String.raw`,\s*${ID}(?:\s*,\s*${FLAT})*\s*\}\s*$`);

const isId = (id: unknown): id is RequestId => typeof id === "string" || Number.isSafeInteger(id);

/** Reads one JSON-RPC message a line. An invalid line gets an error response, and reading goes on. */
export class LineTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  readonly #input: Readable;
  readonly #output: Writable;
  readonly #finished = Promise.withResolvers<void>();
  /** Resolves once the input has ended, and its requests have finished or run out of time. */
  readonly finished: Promise<void> = this.#finished.promise;
  readonly #pending = new Set<unknown>();
  #pieces: Buffer[] = [];
  #bytes = 0;
  /** The start of the overlong line that is being skipped. */
  #start: string | undefined;
  #hasEnded = false;

  constructor(input: Readable, output: Writable) {
    this.#input = input;
    this.#output = output;
  }

  async start(): Promise<void> {
    this.#input.on("data", (chunk: Buffer) => this.#read(chunk));
    this.#input.on("error", () => this.#finished.resolve());
    this.#input.on("end", () => {
      this.#endLine();
      this.#hasEnded = true;
      setTimeout(this.#finished.resolve, DRAIN_MS).unref();
      this.#settle(undefined);
    });
  }

  #read(chunk: Buffer): void {
    let from = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, from)) {
      this.#keep(chunk.subarray(from, end));
      this.#endLine();
      from = end + 1;
    }
    if (from < chunk.length) this.#keep(chunk.subarray(from));
  }

  #keep(piece: Buffer): void {
    this.#pieces.push(piece);
    this.#bytes += piece.length;
    if (this.#bytes <= MAX_MESSAGE_BYTES) return;
    const kept = Buffer.concat(this.#pieces);
    this.#start ??= kept.toString("utf8", 0, END_BYTES);
    this.#pieces = [kept.subarray(-END_BYTES)];
  }

  #endLine(): void {
    const [line, start, bytes] = [new TextDecoder().decode(Buffer.concat(this.#pieces)), this.#start, this.#bytes];
    [this.#pieces, this.#start, this.#bytes] = [[], undefined, 0];
    if (start === undefined) {
      if (line.trim()) this.#take(line);
      return;
    }
    const id = ID_FIRST.exec(start)?.[1] ?? ID_LAST.exec(line)?.[1];
    const problem = `This message is ${size(bytes)}, and the limit is ${size(MAX_MESSAGE_BYTES)}. Send less.`;
    this.#refuse(id?.startsWith('"') ? id.slice(1, -1) : Number(id), INVALID_REQUEST, problem);
  }

  #take(line: string): void {
    let untrusted: unknown;
    let message: JSONRPCMessage;
    try {
      untrusted = parseKeepingDigits(line);
      message = parseJSONRPCMessage(untrusted);
    } catch (error) {
      // If the bad message is a response, its id is rho's. An error with that id could fail a request of the client's.
      const id = isObject(untrusted) && !("result" in untrusted || "error" in untrusted) ? untrusted.id : null;
      if (untrusted === undefined) this.#refuse(null, PARSE_ERROR, `This line is not JSON: ${errorMessage(error)}.`);
      else
        this.#refuse(id, INVALID_REQUEST, "This is not a JSON-RPC 2.0 message. Send one object a line, with no batch.");
      return;
    }
    if ("method" in message && "id" in message && message.method !== "subscriptions/listen")
      this.#pending.add(message.id);
    else if ("method" in message && message.method === "notifications/cancelled")
      this.#settle(message.params?.requestId);
    this.onmessage?.(message);
  }

  #refuse(id: unknown, code: number, message: string): void {
    this.#write({ jsonrpc: "2.0", id: isId(id) ? id : null, error: { code, message } });
  }

  #write(message: object): void {
    this.#output.write(`${JSON.stringify(message)}\n`);
  }

  #settle(id: unknown): void {
    this.#pending.delete(id);
    if (this.#hasEnded && this.#pending.size === 0) this.#finished.resolve();
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#write(message);
    if (!("method" in message)) this.#settle(message.id);
  }

  async close(): Promise<void> {
    this.#input.destroy();
    this.#finished.resolve();
    this.onclose?.();
  }
}
