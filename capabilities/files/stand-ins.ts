import type { Redact } from "../../agent/redact.ts";
import { RhoError } from "../../kernel/errors.ts";
import { PLACEHOLDERS } from "../../sandbox/host/secrets.ts";
import type { Lines } from "./lines.ts";
import { CUT } from "./view.ts";
import { refused } from "./workspace.ts";

// What a caller is shown is not always what the file holds. None of it may be written back over the real thing.

const occurrences = (text: string, part: string): number => text.split(part).length - 1;

export function requireNoStandIns(path: string, before: Lines, after: string, redact: Redact): void {
  if (!after.isWellFormed()) {
    throw new RhoError("invalid_input", {
      problem: `The new text for ${path} holds half of a character (a lone surrogate), which UTF-8 can't hold.`,
      remedy: "Give whole characters.",
    });
  }
  const isNew = (mark: string): boolean => occurrences(after, mark) > occurrences(before.text, mark);
  const placeholders = [...new Set(after.match(PLACEHOLDERS))];
  const shown = placeholders.length > 0 ? redact(before.text) : "";
  const secret = [...new Set(shown.match(PLACEHOLDERS))].find(
    (mark) => isNew(mark) && occurrences(shown, mark) > occurrences(before.text, mark),
  );
  if (secret) {
    throw refused(
      `${path} holds a secret where you were shown ${secret}, and this would write that placeholder over it.`,
      "Use edit, and change only the text around the secret: replace can change part of a line.",
    );
  }
  if (before.text && (after.match(CUT)?.length ?? 0) > (before.text.match(CUT)?.length ?? 0)) {
    throw refused(
      `The new text for ${path} holds a line as it was cut to be shown, so the rest of that line would be lost.`,
      "Use edit's replace on the part that should change.",
    );
  }
  if (!before.isExact && after.includes("\uFFFD")) throw notUtf8(path, before);
}

export const notUtf8 = (path: string, lines: Lines): RhoError =>
  refused(
    `${path} is not UTF-8 (see line ${lines.numberAt(lines.text.indexOf("\uFFFD"))}), so changing it as text would damage it.`,
    "Convert it first, as with `iconv -f WINDOWS-1252 -t UTF-8`, or change it with a shell command.",
  );
