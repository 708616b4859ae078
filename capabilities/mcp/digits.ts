// The MCP library rounds long numbers when it parses a server's message, so they are copied into text before it does.
import { createParser } from "eventsource-parser";
import { isObject } from "../../base/json.ts";
import { mayLoseDigits, parseKeepingDigits } from "../../base/numbers.ts";

/** If a result has `structuredContent` and no text, adds that content as text, with every digit kept. */
export function keepDigits(json: string): string {
  if (!json.includes('"structuredContent"') || !mayLoseDigits(json)) return json;
  try {
    const message = parseKeepingDigits(json);
    for (const one of [message].flat()) {
      const result = isObject(one) ? one.result : undefined;
      if (!isObject(result) || result.structuredContent === undefined) continue;
      const content: unknown[] = Array.isArray(result.content) ? result.content : [];
      if (content.some((block) => isObject(block) && block.type === "text")) continue;
      result.content = [...content, { type: "text", text: JSON.stringify(result.structuredContent) }];
    }
    return JSON.stringify(message);
  } catch {
    return json; // The library will report the invalid JSON.
  }
}

/** Applies `keepDigits` to an HTTP response that is one JSON message. */
export async function* keepDigitsInBody(body: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  yield Buffer.from(keepDigits(new TextDecoder().decode(Buffer.concat(await Array.fromAsync(body)))));
}

/** Applies `keepDigits` to each message in a stream of server-sent events. */
export async function* keepDigitsInEvents(body: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const decoder = new TextDecoder();
  const lines: string[] = [];
  const parser = createParser({
    onRetry: (delayMs) => lines.push(`retry: ${delayMs}`),
    onEvent({ id, event, data }) {
      if (id !== undefined) lines.push(`id: ${id}`);
      if (event !== undefined) lines.push(`event: ${event}`);
      lines.push(`data: ${keepDigits(data).replaceAll("\n", "\ndata: ")}`, "");
    },
  });
  for await (const chunk of body) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    if (lines.length > 0) yield Buffer.from(`${lines.splice(0).join("\n")}\n`);
  }
}
