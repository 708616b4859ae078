import { orUndefined } from "../../base/fallback.ts";
import { isObject } from "../../base/json.ts";
import { getAttachment } from "../attachments/blocks.ts";
import { parseSession, readSessionBytes } from "./format.ts";

const MAX_TITLE_CHARS = 100;

/** What the index keeps of a session's contents. */
export interface Digest {
  /** The session's name, or else the start of its first prompt. */
  title: string;
  startedAt: number;
  /** The number of prompts and replies, on every branch. */
  messages: number;
  model: string | null;
  /** The text to search: the name, the prompts and the replies. Tool output is left out, as it would drown them. */
  text: string;
}

const oneLine = (text: string): string => text.replace(/\s+/g, " ").trim();

function extractText(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  const words = content.filter(isObject).map((block) => getAttachment(block)?.name ?? block.text);
  return words.filter((text) => typeof text === "string").join(" ");
}

/** Returns `undefined` for a file that can't be resumed. */
export function readDigest(file: string): Digest | undefined {
  const parsed = orUndefined(() => parseSession(readSessionBytes(file), file));
  if (!parsed) return undefined;
  const said = parsed.entries
    .map(({ type, message }) => type === "message" && message)
    .filter(isObject)
    .filter(({ role }) => role === "user" || role === "assistant");
  const name = extractText(parsed.entries.findLast(({ type }) => type === "session_info")?.name);
  const reply = said.findLast(({ model }) => typeof model === "string");
  const title = oneLine(name || extractText(said.find(({ role }) => role === "user")?.content));
  return {
    title: title.slice(0, MAX_TITLE_CHARS).toWellFormed(),
    startedAt: Date.parse(parsed.header.timestamp) || 0,
    messages: said.length,
    model: reply ? `${reply.provider}/${reply.model}` : null,
    text: oneLine([name, ...said.map(({ content }) => extractText(content))].join(" ")),
  };
}
