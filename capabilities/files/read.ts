import { existsSync, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { formatBytes } from "../../base/bytes.ts";
import { toolError } from "../../base/errors.ts";
import { pinFolder } from "../../base/pinned.ts";
import { byName } from "../../base/text.ts";
import type { Call } from "../../kernel/capability.ts";
import type { Pictured } from "../../kernel/hints.ts";
import { asPictured } from "../images/pictures.ts";
import { findHandover } from "./handover.ts";
import { Lines } from "./lines.ts";
import type { Reader } from "./readers.ts";
import type { ReadInput } from "./schemas.ts";
import { requireText } from "./text-checks.ts";
import { withNotes } from "./view.ts";
import type { Workspace } from "./workspace.ts";

function requireOffset({ path, offset }: ReadInput, count: number, unit: string): void {
  if (offset > Math.max(count, 1)) throw toolError(`${path} ends at ${unit} ${count}.`, "Give a smaller offset.");
}

const nextPageNote = ({ offset }: ReadInput, shown: number, count: number, units: string): string | false =>
  offset + shown <= count &&
  `${units} ${offset} to ${offset + shown - 1} of ${count}. Go on with offset ${offset + shown}.`;

async function listFolder(workspace: Workspace, real: string, input: ReadInput, reader: Reader): Promise<string> {
  using folder = pinFolder(real);
  const entries = await readdir(folder.path, { withFileTypes: true });
  reader.sawFolder(real, entries);
  const names = entries
    .filter(({ name }) => !workspace.rules.isHidden(join(real, name)))
    .map((entry) => entry.name + (entry.isDirectory() ? "/" : ""))
    .sort(byName);
  requireOffset(input, names.length, "entry");
  const rows = names.slice(input.offset - 1, input.offset - 1 + input.limit);
  if (names.length === 0) return withNotes([], "The folder is empty.");
  return withNotes(rows, nextPageNote(input, rows.length, names.length, "Entries"));
}

export function read(workspace: Workspace, input: ReadInput, call: Call): Promise<string | Pictured> {
  const { path, offset, limit } = input;
  return workspace.catchDiskErrors(path, call, async () => {
    const real = workspace.rules.toRead(path);
    const { onRead } = findHandover(call);
    const reader = workspace.readers.get(call);
    if (!existsSync(real)) reader.sawMissing(real);
    if (statSync(real).isDirectory()) {
      if (onRead) throw toolError(`${path} is a folder.`, "Give a file's path.");
      return listFolder(workspace, real, input, reader);
    }
    const bytes = await workspace.readFile(real);
    onRead?.(bytes);
    if (onRead) return `${path} (${formatBytes(bytes.length)}) is attached.`;
    const pictured = asPictured(bytes, path);
    const lines = new Lines(bytes);
    // A picture or a binary file has no lines left to read, so it counts as seen in full.
    if (pictured || lines.isBinary) reader.sawWhole(real, bytes);
    if (pictured) return pictured;
    requireText(lines, path);
    requireOffset(input, lines.count, "line");
    const rows = workspace.view(real, lines, call).show(lines.range(offset, offset + limit - 1));
    reader.sawPart(real, bytes, { first: offset, last: offset + rows.length - 1, count: lines.count });
    return withNotes(
      rows,
      lines.count === 0 && "The file is empty.",
      !lines.isExact &&
        "This file is not UTF-8. \uFFFD stands for bytes that can't be shown, and edit won't change it.",
      nextPageNote(input, rows.length, lines.count, "Lines"),
    );
  });
}
