import { existsSync, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { formatBytes } from "../../base/bytes.ts";
import { pinFolder } from "../../base/pinned.ts";
import { byName } from "../../base/text.ts";
import type { Call } from "../../kernel/capability.ts";
import type { Pictured } from "../../kernel/hints.ts";
import { asPictured } from "../images/pictures.ts";
import { findHandover } from "./handover.ts";
import { Lines } from "./lines.ts";
import type { Reader } from "./readers.ts";
import { refused, type Workspace } from "./workspace.ts";

export interface ReadInput {
  path: string;
  offset: number;
  limit: number;
}

/** A note stands apart from the rows, and never looks like one. */
export const withNotes = (rows: string[], ...notes: (string | false)[]): string =>
  [rows.join("\n"), ...notes.map((note) => note && `[${note}]`)].filter(Boolean).join("\n\n");

export function requireText(lines: Lines, path: string): void {
  if (!lines.isBinary) return;
  throw refused(
    `${path} is not UTF-8 text: it is binary, or in UTF-16.`,
    "If it is text, convert it first, as with `iconv -f UTF-16 -t UTF-8`.",
  );
}

function requireOffset({ path, offset }: ReadInput, count: number, unit: string): void {
  if (offset > Math.max(count, 1)) throw refused(`${path} ends at ${unit} ${count}.`, "Give a smaller offset.");
}

const rest = ({ offset }: ReadInput, shown: number, count: number, units: string): string | false =>
  offset + shown <= count &&
  `${units} ${offset} to ${offset + shown - 1} of ${count}. Go on with offset ${offset + shown}.`;

async function list(workspace: Workspace, real: string, input: ReadInput, reader: Reader): Promise<string> {
  using folder = pinFolder(real);
  const entries = await readdir(folder.path, { withFileTypes: true });
  reader.looks({ folder: real, names: entries.map(({ name }) => name) });
  const names = entries
    .filter(({ name }) => !workspace.rules.isHidden(join(real, name)))
    .map((entry) => entry.name + (entry.isDirectory() ? "/" : ""))
    .sort(byName);
  requireOffset(input, names.length, "entry");
  const rows = names.slice(input.offset - 1, input.offset - 1 + input.limit);
  return withNotes(
    rows,
    names.length === 0 && "The folder is empty.",
    rest(input, rows.length, names.length, "Entries"),
  );
}

export function read(workspace: Workspace, input: ReadInput, call: Call): Promise<string | Pictured> {
  const { path, offset, limit } = input;
  return workspace.onDisk(path, call, async () => {
    const real = workspace.rules.toRead(path);
    const { take } = findHandover(call);
    const reader = workspace.readers.of(call);
    if (!existsSync(real)) reader.sawNone(real);
    if (statSync(real).isDirectory()) {
      if (take) throw refused(`${path} is a folder.`, "Give a file's path.");
      return list(workspace, real, input, reader);
    }
    const bytes = await workspace.bytes(real);
    take?.(bytes);
    if (take) return `${path} (${formatBytes(bytes.length)}) is attached.`;
    const pictured = asPictured(bytes, path);
    const lines = new Lines(bytes);
    // There is no more to be seen of it.
    if (pictured || lines.isBinary) reader.knows(real, bytes);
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
      rest(input, rows.length, lines.count, "Lines"),
    );
  });
}
