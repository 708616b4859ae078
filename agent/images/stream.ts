// One request to the Responses API for its hosted tool, which pi doesn't know.

import { EventSourceParserStream } from "eventsource-parser/stream";
import { tryParseJson } from "../../base/fallback.ts";
import { isObject } from "../../base/json.ts";
import type { Usage } from "../../kernel/events.ts";
import type { Order } from "./order.ts";

/** A picture comes twice, as an item and in the finished response. This holds one of 16 MB. */
export const MAX_STREAM_BYTES: number = 48 * 2 ** 20;

export const INSTRUCTIONS = "Draw what the user describes with the image_generation tool, once. Write nothing.";

/** What has arrived so far. It outlives a failure, which may still have to be paid for. */
export interface Heard {
  response?: { status: number; headers: Record<string, string> };
  /** The hosted tool was started. */
  isDrawing?: boolean;
  isFinished?: boolean;
  item?: Record<string, unknown>;
  error?: { code: string; param: string; message: string };
  /** What the model said, which may be why it drew nothing. */
  words?: string;
  usage?: Usage;
  imageUsage?: Usage;
}

const fields = (value: unknown): Record<string, unknown> => (isObject(value) ? value : {});
const listOf = (value: unknown): Record<string, unknown>[] => (Array.isArray(value) ? value.filter(isObject) : []);
export const textOf = (value: unknown): string => (typeof value === "string" ? value : "");

/** `maxOutputTokens` is absent on a sign-in, which takes no limits. */
export const bodyOf = (model: string, order: Order, maxOutputTokens: number | undefined): object => ({
  model,
  instructions: INSTRUCTIONS,
  input: [
    {
      role: "user",
      content: [
        { type: "input_text", text: order.prompt },
        ...order.references.map(({ mimeType, data }) => ({
          type: "input_image",
          detail: "auto",
          image_url: `data:${mimeType};base64,${data}`,
        })),
      ],
    },
  ],
  tools: [{ type: "image_generation", size: order.size, quality: order.quality, output_format: order.format }],
  tool_choice: { type: "image_generation" },
  stream: true,
  store: false,
  ...(maxOutputTokens !== undefined && { max_output_tokens: maxOutputTokens, max_tool_calls: 1 }),
});

// Boundary: server -> ledger. A figure below zero would be a refund, and a count of nothing is no count.
function usageIn(untrusted: unknown): Usage | undefined {
  const figure = (value: unknown): number => (Number.isSafeInteger(value) && Number(value) > 0 ? Number(value) : 0);
  const { input_tokens, output_tokens, input_tokens_details, cached_tokens } = fields(untrusted);
  const [input, outputTokens] = [figure(input_tokens), figure(output_tokens)];
  const cacheReadTokens = Math.min(input, figure(cached_tokens ?? fields(input_tokens_details).cached_tokens));
  if (input + outputTokens === 0) return undefined;
  return { inputTokens: input - cacheReadTokens, outputTokens, cacheReadTokens, cacheWriteTokens: 0 };
}

function errorIn(untrusted: unknown): Heard["error"] {
  const { code, param, message } = fields(untrusted);
  return code || message
    ? { code: textOf(code), param: textOf(param), message: textOf(message) || textOf(code) }
    : undefined;
}

function hearItem(heard: Heard, item: Record<string, unknown>): void {
  if (item.type === "message")
    heard.words = listOf(item.content)
      .map((part) => textOf(part.text ?? part.refusal))
      .join("");
  if (item.type !== "image_generation_call") return;
  heard.isDrawing = true;
  heard.error ??= errorIn(item.error);
  if (textOf(item.result)) heard.item ??= item;
}

function hearEvent(heard: Heard, event: Record<string, unknown>): void {
  const type = textOf(event.type);
  if (type.startsWith("response.output_item.")) hearItem(heard, fields(event.item));
  if (type.startsWith("response.image_generation_call.")) heard.isDrawing = true;
  if (type === "error") heard.error ??= errorIn(event.error ?? event);
  if (!/^response\.(completed|failed|incomplete)$/.test(type)) return;
  const response = fields(event.response);
  for (const item of listOf(response.output)) hearItem(heard, item);
  heard.error ??= errorIn(response.error) ?? errorIn({ code: fields(response.incomplete_details).reason });
  heard.usage = usageIn(response.usage);
  heard.imageUsage = usageIn(fields(response.tool_usage).image_gen);
  heard.isFinished = true;
}

/** A body as text, which fails once it is longer than any real answer. */
export function bounded({ body }: Response): ReadableStream<string> {
  let bytes = 0;
  const counter = new TransformStream({
    transform(chunk: Uint8Array, out) {
      bytes += chunk.length;
      if (bytes > MAX_STREAM_BYTES) throw new RangeError(`it sent more than ${MAX_STREAM_BYTES / 2 ** 20} MB`);
      out.enqueue(chunk);
    },
  });
  return (body ?? new Blob([]).stream()).pipeThrough(counter).pipeThrough(new TextDecoderStream());
}

export function parsed(text: string): Record<string, unknown> {
  return fields(tryParseJson(text)); // A proxy's page or "[DONE]" gives no fields.
}

/** Fills `heard` as the answer arrives. */
export async function hear(response: Response, heard: Heard): Promise<void> {
  heard.response = { status: response.status, headers: Object.fromEntries(response.headers) };
  if (!response.ok) {
    const text = (await Array.fromAsync(bounded(response))).join("");
    const { error, detail } = parsed(text);
    heard.error = errorIn(error) ?? errorIn({ message: textOf(detail) || text || `status ${response.status}` });
    return;
  }
  for await (const { data } of bounded(response).pipeThrough(new EventSourceParserStream())) {
    hearEvent(heard, parsed(data));
    if (heard.isFinished) return;
  }
}
