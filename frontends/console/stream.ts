import type { ServerResponse } from "node:http";

/** A client that falls this far behind is disconnected. It gets the whole state again when it reconnects. */
const MAX_UNSENT_BYTES = 64 * 2 ** 20;

/** Writes server-sent events. The data is always JSON, so a line break in it can't start a forged event. */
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
