// Takes secrets out of a conversation where it leaves rho: in a request to a model, and in a session's file.
import type { Message } from "@earendil-works/pi-ai";
import { type Redact, redactJson, redactMessage } from "../../base/secrets/json.ts";
import type { Request } from "./estimate.ts";

/** Leaves pictures, ids and thinking blocks as they are, because providers reject altered ones. */
export function redactContent<M extends Pick<Message, "content">>(message: M, redact: Redact): M {
  if (typeof message.content === "string") return { ...message, content: redact(message.content) };
  const content = message.content.map((block) => {
    if (block.type === "text") return { ...block, text: redact(block.text) };
    return block.type === "toolCall" ? { ...block, arguments: redactJson(block.arguments, redact) } : block;
  });
  return { ...message, content };
}

export const redactRequest = ({ systemPrompt, tools, messages }: Request, redact: Redact): Request => ({
  systemPrompt: redact(systemPrompt),
  tools: tools.map(({ name, description, parameters }) => ({
    name,
    description: redact(description),
    parameters: redactJson(parameters, redact),
  })),
  messages: messages.map((message) => redactContent(message, redact)),
});

/** Thinking that holds a secret is left out, because its signature may hold the secret too. */
function redactStoredMessage(message: Message, redact: Redact): Message {
  if (message.role !== "assistant") return redactContent(message, redact);
  const { diagnostics: _, errorMessage, ...rest } = message;
  const content = rest.content.filter(
    (block) => block.type !== "thinking" || redact(block.thinking) === block.thinking,
  );
  return redactContent({ ...rest, content, errorMessage: errorMessage && redact(errorMessage) }, redact);
}

/** The fields of a new entry in a session's file, beside its type, ids and time. */
export interface EntryFields {
  message?: Message;
  content?: Message["content"];
  [field: string]: unknown;
}

export const redactEntry = ({ message, content, ...rest }: EntryFields, redact: Redact): EntryFields => ({
  ...redactMessage(rest, redact),
  ...(content !== undefined && redactContent({ content }, redact)),
  ...(message && { message: redactStoredMessage(message, redact) }),
});
