import { statSync } from "node:fs";
import type { Call } from "../../kernel/capability.ts";
import { handoverOf } from "./handover.ts";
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

/** The path is judged before the bytes are made, and again after. Other writers don't wait meanwhile. */
async function writeMade(workspace: Workspace, path: string, call: Call, make: () => Promise<Buffer>): Promise<string> {
  await workspace.changing(path, call, async () => undefined);
  const bytes = await make();
  return workspace.changing(path, call, async (real) => {
    const existed = statSync(real, { throwIfNoEntry: false }) !== undefined;
    await workspace.save(real, bytes, call);
    return `${existed ? "Replaced" : "Created"} ${workspace.nameOf(real)}.`;
  });
}

export function write(workspace: Workspace, { path, content }: WriteInput, call: Call): Promise<string> {
  const { make } = handoverOf(call);
  if (make) return writeMade(workspace, path, call, make);
  requireSize(Buffer.byteLength(content), path);
  return workspace.changing(path, call, async (real) => {
    const existed = statSync(real, { throwIfNoEntry: false }) !== undefined;
    const before = new Lines(existed ? await workspace.bytes(real) : Buffer.alloc(0));
    requireNoStandIns(path, before, content);
    const bytes = Buffer.from(content);
    await workspace.save(real, bytes, call);
    const after = new Lines(bytes);
    workspace.tellDiff("write", call, real, before.isBinary ? "" : before.text, after.text);
    const size = `${after.count} ${after.count === 1 ? "line" : "lines"}`;
    return `${existed ? "Replaced" : "Created"} ${workspace.nameOf(real)} (${size}).${lost(before, after)}`;
  });
}
