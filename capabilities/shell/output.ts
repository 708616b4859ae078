import { StringDecoder } from "node:string_decoder";
import { KB } from "../../base/bytes.ts";

/** Long output keeps this many characters from its start, and as many from its end. */
export const KEPT_CHARS = 256 * KB;
const MAX_PROGRESS_CHARS = 8 * KB;
const MAX_PROGRESS_LINES = 5;

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they are what is being taken out.
/** Escape sequences that hold text of their own, such as window titles and links. */
const STRINGS = /\x1b[\]P_^X][^\x07\x1b]{0,4096}(?:\x07|\x1b\\)/g;
const TO_LINE_START = /\x1b\[[01]?G/g;
const SEQUENCES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])/g;
const BACKSPACED = /[^\x08]\x08/gu;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f]/g;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: see above.

/** Returns a line as a terminal would show it. Of a progress bar that redraws itself, only the last state is left. */
function renderLine(line: string): string {
  const plain = line.replace(STRINGS, "").replace(TO_LINE_START, "\r").replace(SEQUENCES, "");
  return (plain.split("\r").findLast(Boolean) ?? "").replace(BACKSPACED, "").replace(CONTROLS, "");
}

/** What a command prints, as plain text, in bounded memory. */
export class Output {
  readonly #decoder = new StringDecoder("utf8");
  #head = "";
  #tail = "";
  #leftOutChars = 0;
  /** The line that has not ended yet, with its control codes. */
  #open = "";
  /** The text that `takeNewLines` has not returned yet. */
  #unseen = "";
  #seenOpen = "";

  add(chunk: Buffer): void {
    const lines = (this.#open + this.#decoder.write(chunk)).split("\n");
    this.#open = lines.pop() ?? "";
    this.#keep(lines.map((line) => `${renderLine(line)}\n`).join(""));
    if (this.#open.length <= KEPT_CHARS) return;
    const redrawnAt = this.#open.lastIndexOf("\r", this.#open.length - KB);
    if (redrawnAt <= 0) this.#keep(renderLine(this.#open));
    this.#open = redrawnAt > 0 ? this.#open.slice(redrawnAt) : "";
  }

  #keep(text: string): void {
    const room = KEPT_CHARS - this.#head.length;
    this.#head += text.slice(0, room);
    this.#tail += text.slice(room);
    this.#unseen = lastChars(this.#unseen + text);
    if (this.#tail.length > 2 * KEPT_CHARS) this.#trim();
  }

  #trim(): void {
    this.#leftOutChars += Math.max(0, this.#tail.length - KEPT_CHARS);
    this.#tail = this.#tail.slice(-KEPT_CHARS);
  }

  /** The last lines that were printed since this was last called. */
  takeNewLines(): string[] {
    // An unfinished line, such as a progress bar, is returned only if there is no new whole line.
    const open = this.#unseen ? "" : lastChars(renderLine(this.#open));
    const text = this.#unseen + (open === this.#seenOpen ? "" : open);
    [this.#unseen, this.#seenOpen] = ["", open];
    return text
      .toWellFormed()
      .split("\n")
      .filter((line) => line.trim())
      .slice(-MAX_PROGRESS_LINES);
  }

  /** Returns the whole output. Call it once, when the command has ended. */
  end(): string {
    this.#keep(renderLine(this.#open + this.#decoder.end()));
    this.#trim();
    if (this.#leftOutChars === 0) return this.#head + this.#tail;
    // The cuts fall between words, because half of a secret would not be redacted.
    const head = this.#head.slice(0, this.#head.length - wordLength([...this.#head.slice(-KB)].reverse().join("")));
    const tail = this.#tail.slice(wordLength(this.#tail));
    const leftOut = this.#leftOutChars + 2 * KEPT_CHARS - head.length - tail.length;
    return `${head}\n[${leftOut} characters are left out here. Send output to a file to keep all of it.]\n${tail}`.toWellFormed();
  }
}

const wordLength = (text: string): number => Math.max(0, text.slice(0, KB).search(/[\s"',;]/));

/** Returns the end of a long text, starting at a word boundary. */
function lastChars(text: string): string {
  if (text.length <= MAX_PROGRESS_CHARS) return text;
  const end = text.slice(-MAX_PROGRESS_CHARS);
  return end.slice(wordLength(end));
}
