import type { AssistantMessageEvent } from "@earendil-works/pi-ai";
import type { ModelOptions } from "../options.ts";

export interface Delta {
  type: "agent.delta" | "agent.thinking";
  text: string;
}

/** A reply's words and thinking as they arrive, redacted. A secret comes in pieces, so what could start one waits. */
export async function* deltasOf(
  stream: AsyncIterable<AssistantMessageEvent>,
  { redact = (text) => text, unfinishedSecretAt = (text) => text.length }: ModelOptions,
): AsyncGenerator<Delta> {
  let held: Delta = { type: "agent.delta", text: "" };
  for await (const event of stream) {
    if (event.type !== "text_delta" && event.type !== "thinking_delta") continue;
    const type = event.type === "text_delta" ? "agent.delta" : "agent.thinking";
    if (held.text && held.type !== type) yield { ...held, text: redact(held.text) };
    const text = (held.type === type ? held.text : "") + event.delta;
    const cut = unfinishedSecretAt(text);
    held = { type, text: text.slice(cut) };
    if (cut > 0) yield { type, text: redact(text.slice(0, cut)) };
  }
  if (held.text) yield { ...held, text: redact(held.text) };
}
