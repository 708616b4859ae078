import { dim, lines, plain, Text } from "../shared/text.ts";
import { type CallItem, type Item, Transcript, type UiEvent } from "../shared/transcript.ts";
import { wrap } from "../shared/width.ts";
import { type DrawOptions, itemRows, liveRows } from "./items.ts";
import { BLANK, more, paint } from "./layout.ts";

/** Past either limit, the older half of the log is dropped. Each drop forces a full redraw, so drops must be rare. */
const MAX_ENTRIES = 3000;
const MAX_ROWS = 20_000;
const MAX_PRINTED_CHARS = 300_000;
const LIVE_ROWS = 7;

/** Removes the styles first, so that the cut can't fall inside an escape code. */
const truncate = (text: Text): Text => new Text(plain(text).slice(0, MAX_PRINTED_CHARS).toWellFormed());

interface Entry {
  content: Item | Text;
  isApart: boolean;
  drawn?: { key: string; rows: string[] };
}

/**
 * The scrollback: everything that has happened, in the order in which it ended. A terminal can't change a row that has
 * scrolled away, so a running call is drawn below the log, and joins it only when it ends.
 */
export class Log {
  isOpen = false;
  readonly #showThinking: boolean;
  #transcript = new Transcript();
  #entries: Entry[] = [];
  #running: (Item & CallItem)[] = [];
  #seen = 0;

  constructor(showThinking: boolean) {
    this.#showThinking = showThinking;
  }

  get running(): readonly CallItem[] {
    return this.#running;
  }

  #add(content: Item | Text, isApart: boolean): void {
    if (this.#entries.push({ content, isApart }) > MAX_ENTRIES) this.#entries.splice(0, MAX_ENTRIES / 2);
  }

  /** Adds text. An empty row goes before it if it follows a conversation item, or if `apart` is set. */
  print(text: Text, apart = false): void {
    const rest = dim("… The rest is left out. `rho COMMAND` in a shell prints it all.");
    const shown = text.safe.length > MAX_PRINTED_CHARS ? lines(truncate(text), rest) : text;
    this.#add(shown, apart || !(this.#entries.at(-1)?.content instanceof Text));
  }

  /** Switches to another conversation, which is drawn below the existing rows. */
  open(transcript: Transcript): void {
    this.#transcript = transcript;
    this.#seen = 0;
    this.#collectItems();
  }

  apply(event: UiEvent): void {
    this.#transcript.apply(event);
    this.#collectItems();
  }

  #collectItems(): void {
    const { items } = this.#transcript;
    const fresh = items.slice(items.findLastIndex(({ id }) => id <= this.#seen) + 1);
    this.#seen = fresh.at(-1)?.id ?? this.#seen;
    for (const item of [...this.#running.splice(0), ...fresh]) {
      if (item.kind === "call" && item.state === "running") this.#running.push(item);
      else this.#add(item, true);
    }
  }

  /** Call this once the Markdown parser has loaded, so that replies already drawn as plain text get formatted. */
  clearCache(): void {
    for (const entry of this.#entries) entry.drawn = undefined;
  }

  rows(width: number): string[] {
    const options: DrawOptions = { width, isOpen: this.isOpen, showThinking: this.#showThinking };
    const all: string[] = [];
    for (const entry of this.#entries) {
      const { content } = entry;
      const key = content instanceof Text ? `${width}` : `${width} ${this.isOpen} ${content.revision}`;
      if (entry.drawn?.key !== key) {
        const rows = content instanceof Text ? wrap(content, width) : itemRows(content, options);
        entry.drawn = { key, rows: paint(rows, width) };
      }
      if (entry.isApart && all.length > 0 && entry.drawn.rows.length > 0) all.push("");
      for (const row of entry.drawn.rows) all.push(row);
    }
    if (all.length <= MAX_ROWS || this.isOpen || this.#entries.length < 2) return all;
    this.#entries.splice(0, this.#entries.length >> 1);
    return this.rows(width);
  }

  /** Draws the running calls, which share `height` rows. */
  live(width: number, height: number): Text[] {
    const each = Math.max(1, Math.min(LIVE_ROWS, Math.floor((height - 1) / this.#running.length)));
    const rows = this.#running.flatMap((call) => liveRows(call, width, each));
    if (rows.length === 0 || height < 2) return [];
    return [BLANK, ...(rows.length < height ? rows : [...rows.slice(0, height - 2), more(rows.length - height + 2)])];
  }
}
