import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { errorMessage, toolError } from "../../base/errors.ts";
import type { Pictured } from "../../kernel/hints.ts";
import { toPicture } from "../images/pictures.ts";

const MAX_PICTURES = 10;

/** Converts a server's result to a tool's output. Content that a model can't take is replaced by a note. */
export function toOutput(result: CallToolResult, redact: (text: string) => string): string | Pictured {
  const pictures: Pictured["pictures"] = [];
  function addPicture(base64: string, kind = "unknown data"): string {
    try {
      const picture = toPicture(Buffer.from(base64, "base64"), "It");
      if (picture && pictures.length < MAX_PICTURES) return `[Picture ${pictures.push(picture)}]`;
      return `[Left out: ${kind.slice(0, 100)}]`;
    } catch (error) {
      return `[Left out. ${errorMessage(error)}]`;
    }
  }
  function toText(block: ContentBlock): string {
    if (block.type === "text") return block.text;
    if (block.type === "resource_link") return `[${block.name}](${block.uri})`;
    if (block.type !== "resource") return addPicture(block.data, block.mimeType);
    const { resource } = block;
    return `${resource.uri}:\n${"text" in resource ? resource.text : addPicture(resource.blob, resource.mimeType)}`;
  }
  const { content = [], structuredContent, isError } = result;
  const parts = content.map(toText);
  const hasText = content.some(({ type }) => type === "text");
  if (!hasText && structuredContent !== undefined) parts.push(JSON.stringify(structuredContent));
  const text = redact(parts.join("\n"));
  if (isError) throw toolError(text || "The tool failed, and did not say why.");
  return pictures.length > 0 ? { text, pictures } : text;
}
