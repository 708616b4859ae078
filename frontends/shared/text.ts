// Builds text for a terminal, with everything untrusted in it escaped.
import { stripVTControlCharacters, styleText } from "node:util";
import { escaped, escapedLines, HIDDEN, hex } from "./hidden.ts";

// Boundary: plugin, model or file -> terminal. Only a `Text` can be printed, and a string becomes one only by being
// escaped, line breaks included. So no description can redraw the screen, forge a line or hide words from a reader.

export class Text {
  readonly safe: string;

  constructor(safe: string) {
    this.safe = safe;
  }
}

/** Anything printable. Strings are escaped, and `false`, `null` and `undefined` are left out. */
export type Part = Text | string | number | false | null | undefined | readonly Part[];

/** Prints JSON with invisible characters as `\u` escapes, so it still parses to the same value. */
export const jsonText = (value: unknown, indent?: number): Text =>
  new Text(
    (JSON.stringify(value, null, indent) ?? "null").replace(HIDDEN, (char) =>
      char === "\n" ? char : char.replace(/./gs, (unit) => `\\u${hex(unit.charCodeAt(0))}`),
    ),
  );

function flatten(part: Part, found: string[] = []): string[] {
  if (part instanceof Text) found.push(part.safe);
  else if (typeof part === "string" || typeof part === "number") found.push(escaped(String(part)));
  else if (part) for (const inner of part) flatten(inner, found);
  return found;
}

export const joined = (separator: string, ...parts: Part[]): Text => new Text(flatten(parts).join(separator));

export const lines = (...parts: Part[]): Text => joined("\n", parts);

export const paragraphs = (...parts: Part[]): Text => new Text(flatten(parts).filter(Boolean).join("\n\n"));

/** A template tag. The literal text is trusted, and the values in it are escaped. */
export const t = (words: TemplateStringsArray, ...parts: Part[]): Text =>
  new Text(words.map((word, index) => word + flatten(parts[index]).join("")).join(""));

/** Escapes text, but keeps line breaks and tabs. `indent` the result wherever it could pass for rho's own output. */
export const block = (text: string): Text => new Text(escapedLines(text));

/** Shows a tool's output: a string as it is, and anything else as JSON. */
export const valueView = (value: unknown): Text =>
  typeof value === "string" ? block(value.replace(/\n$/, "")) : jsonText(value, 2);

export function indent(part: Part, margin: Part = "  "): Text {
  const { safe } = joined("", margin);
  return new Text(lines(part).safe.replace(/^(?=.)|(?<=\n)(?=\n)/gm, () => safe));
}

export const plain = ({ safe }: Text): string => stripVTControlCharacters(safe);

/** Aligns the columns. The last cell of a row may have several lines, which stay in its column. */
export function table(rows: readonly (readonly Part[] | false | undefined)[]): Text {
  const widths: number[] = [];
  const measured = (part: Part, column: number): { safe: string; width: number } => {
    const cell = joined("", part);
    const width = plain(cell).length;
    widths[column] = Math.max(widths[column] ?? 0, width);
    return { safe: cell.safe, width };
  };
  const cells = rows.filter((row) => !!row).map((row) => row.map(measured));
  const line = (row: ReturnType<typeof measured>[]): string => {
    const last = row.pop()?.safe ?? "";
    let start = "";
    let margin = 0;
    row.forEach(({ safe, width }, column) => {
      const room = (widths[column] ?? 0) + 2;
      start += safe + " ".repeat(room - width);
      margin += room;
    });
    return (start + last.replaceAll("\n", `\n${" ".repeat(margin)}`)).trimEnd();
  };
  return new Text(cells.map(line).join("\n"));
}

const style =
  (format: Parameters<typeof styleText>[0]) =>
  (part: Part): Text => {
    const { safe } = joined("", part);
    return new Text(safe && styleText(format, safe, { validateStream: false }));
  };

export const bold = style("bold");
export const dim = style("dim");
export const red = style("red");
export const green = style("green");
export const yellow = style("yellow");
export const cyan = style("cyan");

export const next = (command: string, purpose?: string): Text =>
  t`${dim("Next:")} ${cyan(command)}${purpose && ` ${purpose}`}`;
