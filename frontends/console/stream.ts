import type { ServerResponse } from "node:http";

/** A reader that has fallen this far behind is dropped. It starts afresh when it connects again. */
const MAX_UNSENT_BYTES = 64 * 2 ** 20;

/** Server-sent events, by name and with JSON for data, so that no text can pass for a field of the stream. */
export class EventStream<Messages> {
  readonly #response: ServerResponse;

  constructor(response: ServerResponse) {
    this.#response = response;
    response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8" }).flushHeaders();
  }

  send<Name extends keyof Messages & string>(name: Name, data: Messages[Name]): void {
    const response = this.#response;
    if (response.writableLength > MAX_UNSENT_BYTES) response.destroy();
    else if (!response.writableEnded) response.write(`event: ${name}\ndata: ${JSON.stringify(data)}\n\n`);
  }
}
