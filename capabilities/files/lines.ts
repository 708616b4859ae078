import { isUtf8 } from "node:buffer";
import { xxHash32 } from "js-xxhash";

const BOM = "\uFEFF";

export type Span = [start: number, end: number];

/** The HH of a LINE:HH anchor: xxHash32 of the line without white space, mod 256, in hex. */
export const lineHash = (line: string): string =>
  (xxHash32(Buffer.from(line.replace(/\s/g, "")), 0) % 256).toString(16).padStart(2, "0");

/** A file's text, as lines numbered from 1. The BOM and line ends are kept, so the same bytes can be written back. */
export class Lines {
  readonly bom: string;
  readonly text: string;
  /** False if the bytes are not valid UTF-8. Then `text` can be shown, but must not be written back. */
  readonly isExact: boolean;
  /** The character that ends a line. It is CR only in a file that has no LF. */
  readonly #break: string;
  /** The offset at which each line starts, followed by the length of the text. */
  readonly #starts: number[] = [0];

  constructor(bytes: Buffer) {
    const whole = bytes.toString();
    this.isExact = isUtf8(bytes);
    this.bom = whole.startsWith(BOM) ? BOM : "";
    this.text = whole.slice(this.bom.length);
    const { text } = this;
    this.#break = text.includes("\r") && !text.includes("\n") ? "\r" : "\n";
    for (let at = 0; at < text.length; this.#starts.push(at)) at = text.indexOf(this.#break, at) + 1 || text.length;
  }

  get count(): number {
    return this.#starts.length - 1;
  }

  get isBinary(): boolean {
    return this.text.includes("\0");
  }

  startOf(number: number): number {
    return this.#starts[number - 1] ?? this.text.length;
  }

  /** The line's own line end: "" for a last line that has none. */
  endOf(number: number): string {
    const whole = this.text.slice(this.startOf(number), this.startOf(number + 1));
    return whole.endsWith("\r\n") ? "\r\n" : whole.endsWith(this.#break) ? this.#break : "";
  }

  /** The line end to use for lines that are added at this line. */
  endNear(number: number): string {
    return this.endOf(Math.max(number, 1)) || this.endOf(Math.max(this.count - 1, 1)) || "\n";
  }

  line(number: number): string {
    return this.text.slice(this.startOf(number), this.startOf(number + 1) - this.endOf(number).length);
  }

  /** The number of the line that holds this offset, or of the last line if the offset is past the end. */
  numberAt(offset: number): number {
    let [low, high] = [1, this.count];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.startOf(middle) <= offset) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** Yields the line numbers from `first` to `last`, skipping any that the text doesn't have. */
  *range(first: number, last: number): Generator<number> {
    for (let number = Math.max(first, 1); number <= Math.min(last, this.count); number++) yield number;
  }
}

export const withLineEnds = (text: string, end: string): string => text.replace(/\r?\n/g, end);
