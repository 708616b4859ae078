// Writes a request for the image tool of OpenAI's Responses API, which pi doesn't support, and reads the response.

import { EventSourceParserStream } from "eventsource-parser/stream";
import { tryParseJson } from "../../base/fallback.ts";
import { isObject } from "../../base/json.ts";
import type { Usage } from "../../kernel/events.ts";
import type { ImageRequest } from "./request.ts";

/** Enough for a picture of 16 MB, which arrives twice in base64: as an item, and in the finished response. */
export const MAX_STREAM_BYTES: number = 48 * 2 ** 20;

export const INSTRUCTIONS = "Draw what the user describes with the image_generation tool, once. Write nothing.";

/** What has arrived so far. It is kept after a failure, because a failed request may still be billed. */
export interface StreamState {
  response?: { status: number; headers: Record<string, string> };
  /** OpenAI's image tool has started. */
  isDrawing?: boolean;
  isFinished?: boolean;
  item?: Record<string, unknown>;
  error?: { code: string; param: string; message: string };
  /** What the model said, which may be why it drew nothing. */
  words?: string;
  usage?: Usage;
  imageUsage?: Usage;
}

const asFields = (value: unknown): Record<string, unknown> => (isObject(value) ? value : {});
const asObjects = (value: unknown): Record<string, unknown>[] => (Array.isArray(value) ? value.filter(isObject) : []);
export const asText = (value: unknown): string => (typeof value === "string" ? value : "");

/** `maxOutputTokens` is absent with a ChatGPT sign-in, whose requests accept no limits. */
export const createBody = (model: string, request: ImageRequest, maxOutputTokens: number | undefined): object => ({
  model,
  instructions: INSTRUCTIONS,
  input: [
    {
      role: "user",
      content: [
        { type: "input_text", text: request.prompt },
        ...request.references.map(({ mimeType, data }) => ({
          type: "input_image",
          detail: "auto",
          image_url: `data:${mimeType};base64,${data}`,
        })),
      ],
    },
  ],
  tools: [{ type: "image_generation", size: request.size, quality: request.quality, output_format: request.format }],
  tool_choice: { type: "image_generation" },
  stream: true,
  store: false,
  ...(maxOutputTokens !== undefined && { max_output_tokens: maxOutputTokens, max_tool_calls: 1 }),
});

// Boundary: server -> budget. Negative counts are zeroed, and all zeros are taken as no count at all.
function parseUsage(untrusted: unknown): Usage | undefined {
  const figure = (value: unknown): number => (Number.isSafeInteger(value) && Number(value) > 0 ? Number(value) : 0);
  const { input_tokens, output_tokens, input_tokens_details, cached_tokens } = asFields(untrusted);
  const [input, outputTokens] = [figure(input_tokens), figure(output_tokens)];
  const cacheReadTokens = Math.min(input, figure(cached_tokens ?? asFields(input_tokens_details).cached_tokens));
  if (input + outputTokens === 0) return undefined;
  return { inputTokens: input - cacheReadTokens, outputTokens, cacheReadTokens, cacheWriteTokens: 0 };
}

function parseError(untrusted: unknown): StreamState["error"] {
  const { code, param, message } = asFields(untrusted);
  return code || message
    ? { code: asText(code), param: asText(param), message: asText(message) || asText(code) }
    : undefined;
}

function applyItem(state: StreamState, item: Record<string, unknown>): void {
  if (item.type === "message")
    state.words = asObjects(item.content)
      .map((part) => asText(part.text ?? part.refusal))
      .join("");
  if (item.type !== "image_generation_call") return;
  state.isDrawing = true;
  state.error ??= parseError(item.error);
  if (asText(item.result)) state.item ??= item;
}

function applyEvent(state: StreamState, event: Record<string, unknown>): void {
  const type = asText(event.type);
  if (type.startsWith("response.output_item.")) applyItem(state, asFields(event.item));
  if (type.startsWith("response.image_generation_call.")) state.isDrawing = true;
  if (type === "error") state.error ??= parseError(event.error ?? event);
  if (!/^response\.(completed|failed|incomplete)$/.test(type)) return;
  const response = asFields(event.response);
  for (const item of asObjects(response.output)) applyItem(state, item);
  state.error ??= parseError(response.error) ?? parseError({ code: asFields(response.incomplete_details).reason });
  state.usage = parseUsage(response.usage);
  state.imageUsage = parseUsage(asFields(response.tool_usage).image_gen);
  state.isFinished = true;
}

/** Streams a body as text, and fails once it is longer than any real response. */
export function readBounded({ body }: Response): ReadableStream<string> {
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

/** Returns `{}` for text that isn't a JSON object, such as a proxy's error page or "[DONE]". */
export const parseFields = (text: string): Record<string, unknown> => asFields(tryParseJson(text));

/** Updates `state` as the response arrives. */
export async function readResponse(response: Response, state: StreamState): Promise<void> {
  state.response = { status: response.status, headers: Object.fromEntries(response.headers) };
  if (!response.ok) {
    const text = (await Array.fromAsync(readBounded(response))).join("");
    const { error, detail } = parseFields(text);
    state.error = parseError(error) ?? parseError({ message: asText(detail) || text || `status ${response.status}` });
    return;
  }
  for await (const { data } of readBounded(response).pipeThrough(new EventSourceParserStream())) {
    applyEvent(state, parseFields(data));
    if (state.isFinished) return;
  }
}
