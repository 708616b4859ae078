import { RhoError } from "../../base/errors.ts";
import { findNewPlaceholder } from "../../base/secrets/placeholders.ts";
import type { Lines } from "./lines.ts";
import { CUT } from "./view.ts";
import { refused } from "./workspace.ts";

// What a caller is shown is not always what the file holds. None of it may be written back over the real thing.

export function requireNoStandIns(path: string, before: Lines, after: string): void {
  if (!after.isWellFormed()) {
    throw new RhoError("invalid_input", {
      problem: `The new text for ${path} holds half of a character (a lone surrogate), which UTF-8 can't hold.`,
      remedy: "Give whole characters.",
    });
  }
  const secret = findNewPlaceholder(after, () => before.text);
  if (secret) {
    throw refused(
      `The new text for ${path} holds ${secret}, a placeholder that you were shown for a secret, and the real text would be lost.`,
      "Change only the text around the secret: edit's replace can change part of a line. To copy one, use a shell command.",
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
