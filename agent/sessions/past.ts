import { contentText } from "@earendil-works/pi-ai";
import type { Json } from "../../base/json.ts";
import { formatUserText } from "../attachments/blocks.ts";
import { type Author, getAuthor, RELAYED_ENTRY, unframeMessage } from "../context/relayed.ts";
import { activeBranch, parseSession, readSessionBytes } from "./format.ts";
import { entryToMessage } from "./messages.ts";

/** One step of a session, for a person to read. */
export type PastStep =
  | { kind: "user"; text: string }
  | { kind: "relayed"; from: Author; text: string }
  | { kind: "reply"; text: string; thinking: string }
  | { kind: "call"; tool: string; input: Json; result?: { text: string; failed: boolean } }
  | { kind: "compacted" };

/** Reads a session's steps, including those before a compaction. rho's own notes to the model are left out. */
export function readPast(file: string): { id: string; past: PastStep[] } {
  const { header, entries } = parseSession(readSessionBytes(file), file);
  const calls = new Map<string, Extract<PastStep, { kind: "call" }>>();
  const past = activeBranch(entries).flatMap((entry): PastStep[] => {
    if (entry.type === "compaction") return [{ kind: "compacted" }];
    const message = entry.type === "message" || entry.customType === RELAYED_ENTRY ? entryToMessage(entry) : undefined;
    if (!message) return [];
    const text = contentText(message.content);
    const from = getAuthor(message);
    if (from) return [{ kind: "relayed", from, text: unframeMessage(formatUserText(message)) }];
    if (message.role === "user") return [{ kind: "user", text: formatUserText(message) }];
    if (message.role === "toolResult") {
      const call = calls.get(message.toolCallId);
      if (call) call.result = { text, failed: message.isError };
    }
    if (message.role !== "assistant") return [];
    const thinking = message.content.map((block) => (block.type === "thinking" ? block.thinking : "")).join("");
    const steps: PastStep[] = text || thinking ? [{ kind: "reply", text, thinking }] : [];
    for (const { id, name, arguments: input } of message.content.filter((block) => block.type === "toolCall")) {
      const call = { kind: "call", tool: name, input: input as Json } as const;
      calls.set(id, call);
      steps.push(call);
    }
    return steps;
  });
  return { id: header.id, past };
}
