import { count } from "../../base/text.ts";
import type { Call } from "../../kernel/capability.ts";
import { findHandover } from "./handover.ts";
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

/** What is about to be replaced, if the caller knows of all that was done to it. */
async function toReplace(workspace: Workspace, real: string, call: Call, by?: Buffer): Promise<Buffer | undefined> {
  const old = await workspace.bytesIfAny(real);
  if (old && !by?.equals(old)) workspace.readers.of(call).requireUpToDate(real, old, workspace.nameOf(real), "read");
  return old;
}

/** The path is judged before the bytes are made, and again after. Other writers don't wait meanwhile. */
async function writeMade(workspace: Workspace, path: string, call: Call, make: () => Promise<Buffer>): Promise<string> {
  await workspace.changing(path, call, (real) => toReplace(workspace, real, call));
  const bytes = await make();
  return workspace.changing(path, call, async (real) => {
    const old = await toReplace(workspace, real, call);
    await workspace.save(real, old, bytes, call);
    workspace.readers.of(call).knows(real, bytes);
    return `${old ? "Replaced" : "Created"} ${workspace.nameOf(real)}.`;
  });
}

export function write(workspace: Workspace, { path, content }: WriteInput, call: Call): Promise<string> {
  const { make } = findHandover(call);
  if (make) return writeMade(workspace, path, call, make);
  requireSize(Buffer.byteLength(content), path);
  return workspace.changing(path, call, async (real) => {
    const bytes = Buffer.from(content);
    const old = await toReplace(workspace, real, call, bytes);
    const before = new Lines(old ?? Buffer.alloc(0));
    requireNoStandIns(path, before, content);
    await workspace.save(real, old, bytes, call);
    workspace.readers.of(call).knows(real, bytes);
    const after = new Lines(bytes);
    workspace.tellDiff("write", call, real, before.isBinary ? "" : before.text, after.text);
    const size = count(after.count, "line");
    return `${old ? "Replaced" : "Created"} ${workspace.nameOf(real)} (${size}).${lost(before, after)}`;
  });
}
