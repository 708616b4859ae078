// Sends PDFs, which pi-ai can't. It gets a random text marker for each, which is swapped for the PDF in its payload.
import { randomUUID } from "node:crypto";
import type { Api, Message } from "@earendil-works/pi-ai";
import { isObject } from "../../base/json.ts";
import { formatLabel, getAttachment, getUserParts, type Part } from "./blocks.ts";

const PDF = "application/pdf";

/** An API's field for the messages, a message's field for its blocks, and a function that builds a PDF block. */
type Format = [messages: string, blocks: string, toBlock: (data: string, name: string) => object];

/** OpenAI checks a file's extension as well as its type. */
const toFile = (data: string, name: string): object => ({
  filename: name.replace(/(\.pdf)?$/i, ".pdf"),
  file_data: `data:${PDF};base64,${data}`,
});

const toDocument = (data: string): object => ({ type: "document", source: { type: "base64", media_type: PDF, data } });

const FORMATS = new Map<Api, Format>([
  ["anthropic-messages", ["messages", "content", toDocument]],
  ["openai-responses", ["input", "content", (data, name) => ({ type: "input_file", ...toFile(data, name) })]],
  ["openai-completions", ["messages", "content", (data, name) => ({ type: "file", file: toFile(data, name) })]],
  ["google-generative-ai", ["contents", "parts", (data) => ({ inlineData: { mimeType: PDF, data } })]],
]);

export const hasPdfFormat = (api: Api): boolean => FORMATS.has(api);

const listAt = (holder: unknown, key: string): unknown[] =>
  isObject(holder) && Array.isArray(holder[key]) ? holder[key] : [];

/** Returns the messages with markers for PDFs, and a function that swaps the PDFs into pi's payload. */
export function withPdfs(messages: Message[], api: Api): { messages: Message[]; fill(payload: unknown): void } {
  const [outer = "", inner = "", toBlock] = FORMATS.get(api) ?? [];
  const blocks = new Map<unknown, object>();
  function replaceWithMark(part: Part): Part[] {
    const { name = "", data } = getAttachment(part) ?? {};
    if (!data || !toBlock) return [part];
    const mark = randomUUID();
    blocks.set(mark, toBlock(data, name));
    return [formatLabel(name), mark].map((text) => ({ type: "text", text }));
  }
  return {
    messages: messages.map((message) =>
      getUserParts(message).some(getAttachment)
        ? ({ ...message, content: getUserParts(message).flatMap(replaceWithMark) } as Message)
        : message,
    ),
    fill(payload) {
      if (blocks.size === 0) return;
      for (const content of listAt(payload, outer).map((message) => listAt(message, inner))) {
        for (const [place, sent] of content.entries()) {
          if (!isObject(sent) || !blocks.has(sent.text)) continue;
          const { type: _, text, ...cacheMarks } = sent;
          content[place] = { ...blocks.get(text), ...cacheMarks };
          blocks.delete(text);
        }
      }
      if (blocks.size > 0)
        throw new Error("A PDF has no place in this model's requests. Set pdfs = false in models.toml.");
    },
  };
}
