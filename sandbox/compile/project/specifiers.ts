// Finds the imports in a file of code. It reads tokens, so it needs no valid syntax, and skips comments and strings.
import tokenize from "js-tokens";

export interface Specifier {
  text: string;
  /** Where the text starts in the file, after its opening quote. */
  start: number;
  /** Set for `import type` and `export type`, which load nothing. */
  isTypeOnly: boolean;
}

const SKIPPED = /Comment$|^WhiteSpace$|^LineTerminatorSequence$/;
/** The three tokens before a specifier, joined by spaces. */
const BEFORE_SPECIFIER = /(?<!\.) (from|import|import \(|require \()$/;
/** No file has a longer path. Some checks of a path take a time that grows with the square of its length. */
const MAX_SPECIFIER_CHARS = 1024;

export function findSpecifiers(code: string, file: string): Specifier[] {
  const found: Specifier[] = [];
  const before = ["", "", ""];
  let [offset, isTypeOnly] = [0, false];
  for (const { type, value } of /\.(tsx|jsx)$/.test(file) ? tokenize(code, { jsx: true }) : tokenize(code)) {
    offset += value.length;
    if (SKIPPED.test(type)) continue;
    const isText = type === "StringLiteral" || type === "NoSubstitutionTemplate";
    if (isText && value.length <= MAX_SPECIFIER_CHARS && BEFORE_SPECIFIER.test(before.join(" "))) {
      const start = offset - value.length + 1;
      found.push({ text: value.slice(1, -1), start, isTypeOnly: isTypeOnly && before[2] === "from" });
    }
    if (before[2] === "import" || before[2] === "export") isTypeOnly = value === "type";
    else if (value === "from" && before[2] === "type") isTypeOnly = false; // In `import type from`, it is a name.
    before.shift();
    before.push(value);
  }
  return found;
}

/**
 * Lists all that may be a specifier, and also text in comments and strings. One that may follow a comment is given as
 * "". It is far quicker than `findSpecifiers`.
 */
export const guessSpecifiers = (code: string): string[] =>
  Array.from(code.matchAll(/\b(?:from|import|require)\b[\s(]*(?:["'`]([^"'`\n]+)|\/[/*])/g), ([, text = ""]) => text);
