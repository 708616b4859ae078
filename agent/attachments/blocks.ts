// An attachment is stored as a pi-ai text or image block plus an `attachment` field, so that pi can still read it.
import type { ImageContent, Message, TextContent } from "@earendil-works/pi-ai";
import { isObject } from "../../base/json.ts";

/** The tokens that a provider counts for the image of a PDF's page, on top of the page's text. */
export const PAGE_TOKENS = 2000;

export interface AttachmentInfo {
  name: string;
  /** The embedding program's id for the file, when the session doesn't hold its bytes. */
  ref?: string;
  pages?: number;
  bytes?: number;
  /** A PDF as base64, unless only its text may be sent. */
  data?: string;
  /** Why the extracted text is incomplete, if it is. */
  gap?: string;
}

export type Part = (TextContent | ImageContent) & { attachment?: AttachmentInfo };

// Boundary: session file -> provider. Another program may have written `attachment`, so its types are checked.
export function getAttachment(block: object): AttachmentInfo | undefined {
  const { attachment } = block as { attachment?: unknown };
  if (!isObject(attachment) || typeof attachment.name !== "string") return undefined;
  const are = (type: string, ...fields: string[]): boolean =>
    fields.every((field) => [type, "undefined"].includes(typeof attachment[field]));
  const isWhole = are("string", "ref", "data", "gap") && are("number", "pages", "bytes");
  return isWhole ? (attachment as unknown as AttachmentInfo) : undefined;
}

export const getUserParts = (message: Message): Part[] =>
  message.role === "user" && typeof message.content !== "string" ? message.content : [];

export const formatLabel = (name: string, about = ""): string => `[Attached: ${JSON.stringify(name)}${about}]`;

export const leftOutPart = (name: string, why: string): TextContent => ({
  type: "text",
  text: `[${JSON.stringify(name)} was attached, but is not sent: ${why}.]`,
});

/** Counts the pages of the PDFs that are sent as files, and not as text. */
export const countPdfPages = (message: Message): number =>
  getUserParts(message)
    .map(getAttachment)
    .reduce((sum, attached) => sum + (attached?.data ? (attached.pages ?? 0) : 0), 0);

/** Returns a prompt's text, with each attachment replaced by what `shown` returns for it. */
export function formatUserText(
  message: Message,
  shown: (name: string, part: Part) => string = (name) => formatLabel(name),
): string {
  if (typeof message.content === "string") return message.content;
  const words = getUserParts(message).flatMap((part) => {
    const attached = getAttachment(part);
    return attached ? shown(attached.name, part) : part.type === "text" ? part.text : [];
  });
  return words.join("\n");
}
