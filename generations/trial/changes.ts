import { isUtf8 } from "node:buffer";
import { relative } from "node:path";
import { formatBytes, MB } from "../../base/bytes.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import { byName, clip } from "../../base/text.ts";
import { DISK } from "../../sandbox/effects/files/disk.ts";
import type { OverlayFile } from "../../sandbox/effects/files/layer.ts";
import { Overlay } from "../../sandbox/effects/files/overlay.ts";
import { type FileDiff, unifiedDiff } from "../review/diff.ts";

export const SHOWN = { files: 100, fileBytes: MB, diffChars: 20_000 } as const;

const UNCHANGED = new Overlay(DISK);

/** Returns `undefined` for a file that can't be shown as text. */
async function readText(overlay: Overlay, real: string, file: OverlayFile | undefined): Promise<string | undefined> {
  if (!file) return "";
  if (file.stat.kind === "symlink") return `A link to ${overlay.readLink(real)}\n`;
  if (file.stat.size > SHOWN.fileBytes) return undefined;
  const bytes = await overlay.read(real, "").catch(() => undefined); // This fails for a write-only file.
  return bytes && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
}

const describeSize = (file: OverlayFile | undefined): string => {
  const bytes = file?.stat.size ?? 0;
  return !file ? "nothing" : bytes < 1024 ? `${bytes} bytes` : formatBytes(bytes);
};

/** Returns a line if a file's mode changes, or if a new one is executable. */
function describeMode(was: OverlayFile | undefined, is: OverlayFile | undefined): string {
  if (is?.stat.kind !== "file") return "";
  const isNew = was?.stat.kind === "file" ? was.stat.mode !== is.stat.mode : is.stat.mode & 0o111;
  return isNew ? `New mode: ${(is.stat.mode & 0o777).toString(8)}\n` : "";
}

/** Describes what writing the overlay would change. `moreFiles` counts the files that are left out. */
export async function diffOverlay(
  overlay: Overlay,
  root: string,
  redactor: Redactor,
): Promise<{ files: FileDiff[]; moreFiles: number }> {
  const asFile = (node: OverlayFile | null): OverlayFile | undefined =>
    node && node.stat.kind !== "directory" ? node : undefined;
  const files: FileDiff[] = [];
  let moreFiles = 0;
  for (const [real, node] of [...overlay.changes()].sort(([a], [b]) => byName(a, b))) {
    const [was, is] = [asFile(UNCHANGED.kindOf(real) ? UNCHANGED.get(real) : null), asFile(node)];
    if (!was && !is) continue;
    if (files.length === SHOWN.files) {
      moreFiles++;
      continue;
    }
    const [before, after] = [await readText(UNCHANGED, real, was), await readText(overlay, real, is)];
    const isText = before !== undefined && after !== undefined;
    const mode = describeMode(was, is);
    if (was && is && isText && before === after && !mode) continue;
    files.push({
      file: redactor.text(relative(root, real)),
      status: !was ? "added" : !is ? "removed" : "changed",
      // The text is redacted before it is cut, since half of a secret can't be recognised later.
      diff:
        mode +
        (isText
          ? clip(unifiedDiff(redactor.text(before), redactor.text(after)), SHOWN.diffChars)
          : `Not shown as text: ${describeSize(was)} → ${describeSize(is)}`),
    });
  }
  return { files, moreFiles };
}
