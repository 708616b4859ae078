import { ReadableStream } from "node:stream/web";
import type { FetchLike } from "@modelcontextprotocol/client";
import type { Dispatcher } from "undici";
import { MB } from "../../base/bytes.ts";
import { createDispatcher } from "../../base/proxy/connect.ts";
import { keepDigitsInBody, keepDigitsInEvents } from "./digits.ts";
import { MAX_MESSAGE_BYTES } from "./pipes.ts";

const EVENT_ENDS = ["\n\n", "\r\n\r\n"];

/** Sends one session's requests. It limits each message's size, and has no timeout, since each call has its own. */
export class HttpClient {
  readonly #onBroken: (error: unknown) => void;
  readonly #dispatcher: Promise<Dispatcher>;

  /** `onBroken` is called when a response is cut off. The MCP library would keep waiting until its timeout. */
  constructor(env: NodeJS.ProcessEnv, onBroken: (error: unknown) => void) {
    this.#dispatcher = createDispatcher(env, { headersTimeout: 0, bodyTimeout: 0 });
    this.#onBroken = onBroken;
  }

  readonly fetch: FetchLike = async (url, init = {}) => {
    const { fetch } = (await import("undici")).default;
    const dispatcher = await this.#dispatcher;
    const { method, signal, redirect } = init;
    const headers = [...new Headers(init.headers)];
    const response = await fetch(url, { method, headers, body: init.body as string, signal, redirect, dispatcher });
    const isStream = response.headers.get("content-type")?.startsWith("text/event-stream") ?? false;
    const keepingDigits = isStream ? keepDigitsInEvents : keepDigitsInBody;
    const body = response.body && ReadableStream.from(keepingDigits(this.#limitSize(response.body, isStream, init)));
    const head = { status: response.status, statusText: response.statusText, headers: [...response.headers] };
    return new Response(body as ConstructorParameters<typeof Response>[0], head);
  };

  async *#limitSize(body: AsyncIterable<Uint8Array>, isStream: boolean, init: RequestInit): AsyncGenerator<Uint8Array> {
    let bytes = 0;
    try {
      for await (const chunk of body) {
        bytes += chunk.byteLength;
        if (bytes > MAX_MESSAGE_BYTES) throw new Error(`it sent a message of over ${MAX_MESSAGE_BYTES / MB} MB`);
        if (isStream && EVENT_ENDS.some((end) => Buffer.from(chunk).includes(end))) bytes = 0;
        yield chunk;
      }
    } catch (error) {
      // A broken GET is ignored: it only carries notifications, and the MCP library reopens it by itself.
      if (!init.signal?.aborted && (init.method === "POST" || bytes > MAX_MESSAGE_BYTES)) this.#onBroken(error);
      throw error;
    }
  }

  async close(): Promise<void> {
    await (await this.#dispatcher).destroy();
  }
}
