import { count } from "../../base/text.ts";
import type { Call } from "../../kernel/capability.ts";
import { findHandover } from "./handover.ts";
import { Lines } from "./lines.ts";
import type { WriteInput } from "./schemas.ts";
import { requireLossless } from "./text-checks.ts";
import { requireSize, type Workspace } from "./workspace.ts";

/** Reports a lost BOM or lost CRLF line ends. `read` shows neither, so the caller could not have kept them. */
function describeLosses(before: Lines, after: Lines): string {
  const traits = [
    before.bom && !after.bom && "a BOM",
    before.endOf(1) === "\r\n" && after.endOf(1) === "\n" && "CRLF line ends",
  ].filter(Boolean);
  return traits.length > 0 ? ` It no longer has ${traits.join(" or ")}, which edit would have kept.` : "";
}

/** Returns the current content. Throws `stale` if it has an unseen change, unless it already equals `next`. */
async function readOld(workspace: Workspace, real: string, call: Call, next?: Buffer): Promise<Buffer | undefined> {
  const old = await workspace.readIfExists(real);
  if (old && !next?.equals(old))
    workspace.readers.get(call).requireUpToDate(real, old, workspace.displayPath(real), "read");
  return old;
}

/** Checks the path before `produce` and again after, because the file isn't locked while that slow step runs. */
async function writeProduced(
  workspace: Workspace,
  path: string,
  call: Call,
  produce: () => Promise<Buffer>,
): Promise<string> {
  await workspace.withFileLocked(path, call, (real) => readOld(workspace, real, call));
  const bytes = await produce();
  return workspace.withFileLocked(path, call, async (real) => {
    const old = await readOld(workspace, real, call);
    await workspace.save(real, old, bytes, call);
    workspace.readers.get(call).sawWhole(real, bytes);
    return `${old ? "Replaced" : "Created"} ${workspace.displayPath(real)}.`;
  });
}

export function write(workspace: Workspace, { path, content }: WriteInput, call: Call): Promise<string> {
  const { produce } = findHandover(call);
  if (produce) return writeProduced(workspace, path, call, produce);
  requireSize(Buffer.byteLength(content), path);
  return workspace.withFileLocked(path, call, async (real) => {
    const bytes = Buffer.from(content);
    const old = await readOld(workspace, real, call, bytes);
    const before = new Lines(old ?? Buffer.alloc(0));
    requireLossless(path, before, content);
    await workspace.save(real, old, bytes, call);
    workspace.readers.get(call).sawWhole(real, bytes);
    const after = new Lines(bytes);
    workspace.emitDiff("write", call, real, before.isBinary ? "" : before.text, after.text);
    const size = count(after.count, "line");
    return `${old ? "Replaced" : "Created"} ${workspace.displayPath(real)} (${size}).${describeLosses(before, after)}`;
  });
}
