import { invalidInput, type RhoError, toolError } from "../../base/errors.ts";
import { findNewPlaceholder } from "../../base/secrets/placeholders.ts";
import type { Lines } from "./lines.ts";
import { CUT_MARK } from "./view.ts";

export function requireText(lines: Lines, path: string): void {
  if (!lines.isBinary) return;
  throw toolError(
    `${path} is not UTF-8 text: it is binary, or in UTF-16.`,
    "If it is text, convert it first, as with `iconv -f UTF-16 -t UTF-8`.",
  );
}

/**
 * What a caller is shown can differ from the file: secrets are replaced, long lines are cut, and invalid bytes become
 * U+FFFD. This refuses new text that would write any of those over the real content.
 */
export function requireLossless(path: string, before: Lines, after: string): void {
  if (!after.isWellFormed()) {
    throw invalidInput(
      `The new text for ${path} holds half of a character (a lone surrogate), which UTF-8 can't hold.`,
      "Give whole characters.",
    );
  }
  const secret = findNewPlaceholder(after, () => before.text);
  if (secret) {
    throw toolError(
      `The new text for ${path} holds ${secret}, a placeholder that you were shown for a secret, and the real text would be lost.`,
      "Change only the text around the secret: edit's replace can change part of a line. To copy one, use a shell command.",
    );
  }
  if (before.text && (after.match(CUT_MARK)?.length ?? 0) > (before.text.match(CUT_MARK)?.length ?? 0)) {
    throw toolError(
      `The new text for ${path} holds a line as it was cut to be shown, so the rest of that line would be lost.`,
      "Use edit's replace on the part that should change.",
    );
  }
  if (!before.isExact && after.includes("\uFFFD")) throw notUtf8(path, before);
}

export const notUtf8 = (path: string, lines: Lines): RhoError =>
  toolError(
    `${path} is not UTF-8 (see line ${lines.numberAt(lines.text.indexOf("\uFFFD"))}), so changing it as text would damage it.`,
    "Convert it first, as with `iconv -f WINDOWS-1252 -t UTF-8`, or change it with a shell command.",
  );
