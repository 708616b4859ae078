// Lets a call start again after a POST without sending it twice: the new run gets the responses that the old one got.
import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { MB } from "../../base/bytes.ts";
import type { HttpRequest, HttpResponse } from "../../sandbox/effects/http/requests.ts";

/** The most bytes of requests and responses that are kept. A call that needs more can't start again after a POST. */
const KEPT_BYTES = 8 * MB;

/** Whether a request changes nothing on its server, by the rules of HTTP. */
export const isSafe = ({ method }: HttpRequest): boolean => method === "GET" || method === "HEAD";

interface Exchange {
  request: HttpRequest;
  /** Absent until the server has responded, and for ever if the request failed. */
  response?: HttpResponse;
  /** As much of the body as the run read. */
  chunks: Uint8Array[];
  isWhole: boolean;
}

/** One call's HTTP requests and their responses, across all of its runs. */
export class Exchanges {
  #kept: Exchange[] = [];
  /** The requests that an earlier run made, and the current run has not made yet. */
  #unrepeated: Exchange[] = [];
  /** Random bytes are repeated too, since a request may carry an id that was made from them. */
  #draws: Uint8Array[] = [];
  #drawn = 0;
  /** So are generated keys, signatures and the like, by their labels. `used` counts those that this run has had. */
  readonly #results = new Map<string, { kept: string[]; used: number }>();
  #roomBytes = KEPT_BYTES;
  #isIncomplete = false;

  /** Whether a new run could get a response to each request that must not be sent again. */
  get canRepeat(): boolean {
    return !this.#isIncomplete && this.#kept.every(({ request, response }) => response || isSafe(request));
  }

  /** Whether this run has yet to make a POST (or other unsafe request) that an earlier run sent. */
  get isBehind(): boolean {
    return this.#unrepeated.some(({ request }) => !isSafe(request));
  }

  /** Prepares for a new run. If every request so far was safe, that run simply sends them again. */
  rewind(): void {
    if (!this.isBehind && this.#kept.every(({ request }) => isSafe(request))) {
      [this.#kept, this.#draws, this.#roomBytes, this.#isIncomplete] = [[], [], KEPT_BYTES, false];
      this.#results.clear();
    }
    this.#unrepeated = this.#kept.filter(({ response }) => response);
    this.#drawn = 0;
    for (const results of this.#results.values()) results.used = 0;
  }

  /** Drops the kept responses, so that the call can't restart after a POST. Running a program causes this. */
  stopKeeping(): void {
    [this.#kept, this.#draws, this.#isIncomplete] = [[], [], true];
    this.#results.clear();
  }

  #fits(bytes: number): boolean {
    this.#roomBytes -= bytes;
    if (this.#roomBytes < 0) this.stopKeeping();
    return !this.#isIncomplete;
  }

  random(size: number): Uint8Array {
    const earlier = this.#draws[this.#drawn];
    const bytes = earlier?.length === size ? earlier : randomBytes(size);
    if (this.#fits(bytes === earlier ? 0 : size)) this.#draws[this.#drawn++] = bytes;
    return bytes;
  }

  /** Returns an earlier run's result for this label, or else keeps `result` for the next run. */
  keepRandom(label: string, result: string): string | undefined {
    const results = this.#results.get(label) ?? { kept: [], used: 0 };
    const earlier = results.kept[results.used++];
    if (earlier === undefined && this.#fits(label.length + result.length)) {
      results.kept.push(result);
      this.#results.set(label, results);
    }
    return earlier;
  }

  /** Returns an earlier run's response to this request. Reading more of its body than that run did calls `cannot`. */
  repeat(request: HttpRequest, cannot: () => never): HttpResponse | undefined {
    const index = this.#unrepeated.findIndex((one) => isDeepStrictEqual(one.request, request));
    const [exchange] = index < 0 ? [] : this.#unrepeated.splice(index, 1);
    if (!exchange?.response?.body) return exchange?.response;
    function* body({ chunks, isWhole }: Exchange): Generator<Uint8Array> {
      yield* chunks;
      if (!isWhole) cannot();
    }
    return { ...exchange.response, body: body(exchange) };
  }

  async keep(request: HttpRequest, send: () => Promise<HttpResponse>): Promise<HttpResponse> {
    if (!this.#fits(JSON.stringify([request.url, request.headers]).length + (request.body?.length ?? 0))) return send();
    const exchange: Exchange = { request, chunks: [], isWhole: false };
    this.#kept.push(exchange);
    const response = await send();
    exchange.response = response;
    return response.body ? { ...response, body: this.#copyChunks(response.body, exchange) } : response;
  }

  async *#copyChunks(body: NonNullable<HttpResponse["body"]>, exchange: Exchange): AsyncGenerator<Uint8Array> {
    for await (const chunk of body) {
      if (this.#fits(chunk.length)) exchange.chunks.push(chunk);
      yield chunk;
    }
    exchange.isWhole = !this.#isIncomplete;
  }
}
