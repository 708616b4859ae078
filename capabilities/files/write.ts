import { statSync } from "node:fs";
import type { Call } from "../../kernel/capability.ts";
import { Lines } from "./lines.ts";
import { requireNoStandIns } from "./stand-ins.ts";
import { requireSize, type Workspace } from "./workspace.ts";

export interface WriteInput {
  path: string;
  content: string;
}

/** What `read` doesn't show, so that the caller can't have known that it would go. */
function lost(before: Lines, after: Lines): string {
  const traits = [
    before.bom && !after.bom && "a BOM",
    before.endOf(1) === "\r\n" && after.endOf(1) === "\n" && "CRLF line ends",
  ].filter(Boolean);
  return traits.length > 0 ? ` It no longer has ${traits.join(" or ")}, which edit would have kept.` : "";
}

export function write(workspace: Workspace, { path, content }: WriteInput, call: Call): Promise<string> {
  requireSize(Buffer.byteLength(content), path);
  return workspace.changing(path, call, async (real) => {
    const existed = statSync(real, { throwIfNoEntry: false }) !== undefined;
    const before = new Lines(existed ? await workspace.bytes(real) : Buffer.alloc(0));
    requireNoStandIns(path, before, content, workspace.redact);
    const bytes = Buffer.from(content);
    await workspace.save(real, bytes, call);
    const after = new Lines(bytes);
    workspace.tellDiff("write", call, real, before.isBinary ? "" : before.text, after.text);
    const size = `${after.count} ${after.count === 1 ? "line" : "lines"}`;
    return `${existed ? "Replaced" : "Created"} ${workspace.nameOf(real)} (${size}).${lost(before, after)}`;
  });
}
