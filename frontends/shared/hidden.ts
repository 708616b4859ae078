// Boundary: plugin, model or file -> reader. Control, invisible and direction-changing characters are shown as escapes,
// so that what a person reads is what a model or a compiler reads. It also runs in the console's page.

export const HIDDEN = /[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]/gu;
/** One selector or joiner inside an emoji is part of the picture. */
const IN_EMOJI = /(?<=\p{ExtPict})\uFE0F|(?<=\p{ExtPict}[\uFE0F\p{EMod}]?)\u200D(?=\p{ExtPict})/uy;
const NAMED: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

export const hex = (code: number): string => code.toString(16).padStart(4, "0");

export function escaped(text: string): string {
  if (/^[ -~]*$/.test(text)) return text; // Plain ASCII skips HIDDEN, which takes milliseconds to compile.
  return text.replace(HIDDEN, (char, index: number) => {
    IN_EMOJI.lastIndex = index;
    if (IN_EMOJI.test(text)) return char;
    const code = char.codePointAt(0) ?? 0;
    return NAMED[char] ?? (code > 0xffff ? `\\u{${hex(code)}}` : `\\u${hex(code)}`);
  });
}

/** Like `escaped`, but keeps line breaks and tabs. */
export const escapedLines = (text: string): string => text.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, escaped);
