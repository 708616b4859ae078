// Edits JSON with comments in place, without jsonc-parser's `modify`, which would reformat neighbouring lines.
// jsonc-parser is imported by its ESM path, because its main entry is UMD, which can't be bundled.
import {
  applyEdits,
  type Node,
  type ParseError,
  parse,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser/lib/esm/main.js";
import { detectLineEnd, type Format, isTable, UnusableFile } from "./format.ts";

const OPTIONS = { allowTrailingComma: true, allowEmptyContent: true };
const BREAK = /[\r\n]/;

const endOffset = ({ offset, length }: Node): number => offset + length;

/** If two properties have the same name, the last one counts. */
const findChild = (object: Node | undefined, key: string): Node | undefined =>
  object?.children?.findLast(({ children }) => children?.[0]?.value === key)?.children?.[1];

/** Returns the indentation of the line that holds `offset`. */
function marginAt(text: string, offset: number): string {
  const start = Math.max(text.lastIndexOf("\n", offset), text.lastIndexOf("\r", offset)) + 1;
  return /^[ \t]*/.exec(text.slice(start, offset))?.[0] ?? "";
}

function formatInline(value: unknown): string {
  return Array.isArray(value) ? `[${value.map(formatInline).join(", ")}]` : JSON.stringify(value);
}

/** Puts each field of a table on its own line. `line` is a line ending plus the current indent. */
function formatMultiline(value: unknown, line: string, step: string): string {
  if (!isTable(value)) return formatInline(value);
  const fields = Object.entries(value).map(
    ([key, field]) => `${line}${step}${formatInline(key)}: ${formatMultiline(field, line + step, step)}`,
  );
  return `{${fields.join(",")}${line}}`;
}

/** Adds a last property to `object`, laid out like its neighbours. No existing text is removed. */
function append(text: string, root: Node, object: Node, key: string, value: unknown): string {
  const [eol, first, last] = [detectLineEnd(text), root.children?.[0], object.children?.at(-1)];
  const step = (first && marginAt(text, first.offset)) || "  ";
  const close = endOffset(object) - 1;
  const at = text.slice(0, close).trimEnd().length; // The new property goes after any trailing comment.
  const outer = eol + marginAt(text, object.offset);
  const isSpread = !last || BREAK.test(text.slice(object.offset, close));
  const isOnOwnLine = last && BREAK.test(text.slice(object.offset, last.offset));
  const line = isOnOwnLine ? eol + marginAt(text, last.offset) : outer + step;
  const property = isSpread
    ? `${line}${formatInline(key)}: ${formatMultiline(value, line, step)}`
    : ` ${formatInline(key)}: ${formatInline(value)}`;
  if (!last) {
    const content = BREAK.test(text.slice(at, close)) ? property : property + outer;
    return applyEdits(text, [{ offset: at, length: 0, content }]);
  }
  const faults: ParseError[] = [];
  parse(`[0${text.slice(endOffset(last), close)}]`, faults);
  const hasTrailingComma = faults.length > 0;
  if (hasTrailingComma) return applyEdits(text, [{ offset: at, length: 0, content: `${property},` }]);
  const content = `,${text.slice(endOffset(last), at)}${property}`;
  return applyEdits(text, [{ offset: endOffset(last), length: at - endOffset(last), content }]);
}

export const json: Format = {
  parse(text) {
    const faults: ParseError[] = [];
    const value: unknown = parse(text, faults, OPTIONS);
    const [fault] = faults;
    if (!fault) return value === undefined ? {} : value;
    const why = printParseErrorCode(fault.error).replace(/\B[A-Z]/g, " $&");
    const line = text.slice(0, fault.offset).split(detectLineEnd(text)).length;
    throw new UnusableFile(`it is not valid JSON (line ${line}: ${why.toLowerCase()})`);
  },

  set(text, path, value) {
    const root = parseTree(text, [], OPTIONS);
    const eol = detectLineEnd(text);
    if (!root) return json.set(`${text}${/[^\r\n]$/.test(text) ? eol : ""}{}${eol}`, path, value);
    const old = path.reduce(findChild, root);
    if (old) return applyEdits(text, [{ offset: old.offset, length: old.length, content: formatInline(value) }]);
    const [parent, key] = [path.slice(0, -1).reduce(findChild, root), path.at(-1)];
    if (key === undefined) throw new Error("A value needs a key.");
    if (!parent) return json.set(text, path.slice(0, -1), { [key]: value });
    return append(text, root, parent, key, value);
  },
};
