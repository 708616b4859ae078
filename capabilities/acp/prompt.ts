import type { ContentBlock } from "@agentclientprotocol/sdk/unstable";
import { Attachments } from "../../agent/attachments/attachments.ts";
import { getUserParts, leftOutPart } from "../../agent/attachments/blocks.ts";
import type { AgentPromptOptions } from "../../agent/runtime.ts";
import type { Context } from "../../kernel/capability.ts";
import type { AcpOptions } from "./options.ts";

/** Converts a prompt's files to blocks, within the usual limits. A PDF is sent as its text. */
export async function prepareAttachments(
  ctx: Context,
  { attachments = [] }: AgentPromptOptions,
  { cwd, attaching }: AcpOptions,
  { label, takesPictures }: { label: string; takesPictures: boolean },
  signal: AbortSignal,
): Promise<ContentBlock[]> {
  if (attachments.length === 0) return [];
  const files = new Attachments({ ...attaching, cwd, ctx, sessionId: undefined, by: {} });
  const message = { role: "user", content: await files.take(attachments, signal), timestamp: Date.now() } as const;
  const target = { label, takesPdfs: false, model: { input: ["text" as const, "image" as const], contextWindow: 0 } };
  await files.prepare([message], target, signal);
  return files
    .sendable([message])
    .flatMap(getUserParts)
    .map((part) => {
      if (part.type === "text") return { type: "text", text: part.text };
      if (takesPictures) return { type: "image", data: part.data, mimeType: part.mimeType };
      const [name, why] = [part.attachment?.name ?? "", `${label} takes no pictures`];
      ctx.emit("attachment.problem", { name, message: `${JSON.stringify(name)} is not sent: ${why}.` });
      return { type: "text", text: leftOutPart(name, why).text };
    });
}
