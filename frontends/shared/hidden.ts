// Boundary: plugin, model or file -> reader. Control, invisible and direction-changing characters are shown as escapes,
// so that they can't hide code from a reviewer. The console runs this in the browser too.

export const HIDDEN = /[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]/gu;
/** Matches a variation selector or zero-width joiner that is part of an emoji, and so is not escaped. */
const IN_EMOJI = /(?<=\p{ExtPict})\uFE0F|(?<=\p{ExtPict}[\uFE0F\p{EMod}]?)\u200D(?=\p{ExtPict})/uy;
const NAMED: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

export const hex = (code: number): string => code.toString(16).padStart(4, "0");

export function escaped(text: string): string {
  if (/^[ -~]*$/.test(text)) return text; // Skips HIDDEN, which takes milliseconds to compile.
  return text.replace(HIDDEN, (char, index: number) => {
    IN_EMOJI.lastIndex = index;
    if (IN_EMOJI.test(text)) return char;
    const code = char.codePointAt(0) ?? 0;
    return NAMED[char] ?? (code > 0xffff ? `\\u{${hex(code)}}` : `\\u${hex(code)}`);
  });
}

/** Like `escaped`, but keeps line breaks and tabs. */
export const escapedLines = (text: string): string => text.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, escaped);
