// Creates pi's messages, and parses them from a session's entries.
import type { AssistantMessage, Message, ToolResultMessage, Usage, UserMessage } from "@earendil-works/pi-ai";
import { isObject } from "../../base/json.ts";
import { parseAuthor, RELAYED_ENTRY } from "../context/relayed.ts";
import { ZERO } from "../models/price.ts";
import type { Entry } from "./format.ts";

type Fields = Record<string, unknown>;

/** The string fields that each kind of block must have. */
const BLOCKS = new Map<unknown, string[]>([
  ["text", ["text"]],
  ["image", ["data", "mimeType"]],
  ["thinking", ["thinking"]],
  ["toolCall", ["id", "name"]],
]);

const NO_USAGE: Usage = { ...ZERO, totalTokens: 0, cost: { ...ZERO, total: 0 } };

export const userMessage = (content: UserMessage["content"], timestamp: number = Date.now()): UserMessage => ({
  role: "user",
  content,
  timestamp,
});

export const resultMessage = (
  call: { id: string; name: string },
  content: ToolResultMessage["content"],
  isError: boolean,
): ToolResultMessage => ({
  role: "toolResult",
  toolCallId: call.id,
  toolName: call.name,
  content,
  isError,
  timestamp: Date.now(),
});

export const summaryText = (summary: string): string =>
  `The conversation before this point was compacted into this summary:\n\n<summary>\n${summary}\n</summary>`;

function parseBlocks<Block>(content: unknown, kinds: unknown[]): Block[] {
  if (typeof content === "string") return [{ type: "text", text: content } as Block];
  const isWhole = (block: unknown): boolean =>
    isObject(block) &&
    kinds.includes(block.type) &&
    (BLOCKS.get(block.type) ?? []).every((field) => typeof block[field] === "string") &&
    (block.type !== "toolCall" || isObject(block.arguments));
  return Array.isArray(content) ? content.filter(isWhole) : [];
}

const parseTextAndImages = (content: unknown): ToolResultMessage["content"] => parseBlocks(content, ["text", "image"]);

function parseUserMessage(content: unknown, timestamp: number): UserMessage | undefined {
  const kept = typeof content === "string" ? content : parseTextAndImages(content);
  return kept.length > 0 ? userMessage(kept, timestamp) : undefined;
}

function parseStoredMessage(stored: Fields, content: unknown, timestamp: number): Message | undefined {
  switch (stored.role) {
    case "user":
    case "custom":
      return parseUserMessage(content, timestamp);
    case "assistant": {
      // Providers refuse a conversation that holds half a reply.
      if (stored.stopReason === "error" || stored.stopReason === "aborted") return undefined;
      const blocks = parseBlocks(content, ["text", "thinking", "toolCall"]);
      const usage = { ...NO_USAGE, ...(isObject(stored.usage) && stored.usage) };
      return { ...stored, content: blocks, usage, timestamp } as AssistantMessage;
    }
    case "toolResult": {
      const call = { id: String(stored.toolCallId), name: String(stored.toolName) };
      return { ...resultMessage(call, parseTextAndImages(content), stored.isError === true), timestamp };
    }
    case "bashExecution": {
      if (stored.excludeFromContext) return undefined;
      const ending = stored.cancelled ? "It was cancelled." : stored.exitCode ? `Exit code ${stored.exitCode}.` : "";
      return parseUserMessage(
        `Ran \`${stored.command}\`\n${stored.output || "(no output)"}\n${ending}`.trim(),
        timestamp,
      );
    }
    default:
      return undefined; // pi also stores its system prompt and tools, but rho sends its own.
  }
}

// Boundary: file -> provider. One malformed block would make every later request fail, so such blocks are dropped.
/** Returns the message that an entry holds, if any. `edit` has replacement content from a later entry. */
export function entryToMessage(entry: Entry, edit?: Fields): Message | undefined {
  const { type, message, summary } = entry;
  const timestamp = Date.parse(String(entry.timestamp)) || 0;
  if (type === "message" && isObject(message))
    return parseStoredMessage(message, (edit ?? message).content, Number(message.timestamp) || timestamp);
  if (type === "custom_message") {
    const words = parseUserMessage((edit ?? entry).content, timestamp);
    const from = entry.customType === RELAYED_ENTRY ? parseAuthor(entry.details) : undefined;
    return words && { ...words, ...(from && { from }) };
  }
  if (typeof summary !== "string") return undefined;
  if (type === "compaction") return parseUserMessage(summaryText(summary), timestamp);
  if (type !== "branch_summary") return undefined;
  return parseUserMessage(
    `This conversation came back from a branch, in which:\n\n<summary>\n${summary}\n</summary>`,
    timestamp,
  );
}
