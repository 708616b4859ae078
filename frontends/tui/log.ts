import { dim, lines, plain, Text } from "../shared/text.ts";
import { type CallItem, type Item, Transcript, type UiEvent } from "../shared/transcript.ts";
import { itemRows, type Look, liveRows } from "./items.ts";
import { BLANK, more, paint, wrap } from "./layout.ts";

/** Past either, the older half goes at once, since taking a row from the top means drawing all the others again. */
const MAX_ENTRIES = 3000;
const MAX_ROWS = 20_000;
const MAX_PRINTED_CHARS = 300_000;
const LIVE_ROWS = 7;

/** It loses its styles, so that the cut can't fall inside one. */
const startOf = (text: Text): Text => new Text(plain(text).slice(0, MAX_PRINTED_CHARS).toWellFormed());

interface Entry {
  content: Item | Text;
  /** Whether an empty row goes before it. */
  isApart: boolean;
  drawn?: { key: string; rows: string[] };
}

/**
 * All that has happened, in the order in which it ended. A terminal can't change a row that has scrolled away, so a call
 * is drawn below the rest for as long as it runs, and only then takes its place.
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

  /** What follows other printed lines joins them, unless it is set `apart`. */
  print(text: Text, apart = false): void {
    const rest = dim("… The rest is left out. `rho COMMAND` in a shell prints it all.");
    const shown = text.safe.length > MAX_PRINTED_CHARS ? lines(startOf(text), rest) : text;
    this.#add(shown, apart || !(this.#entries.at(-1)?.content instanceof Text));
  }

  /** Goes on with another conversation, below what is there. */
  open(transcript: Transcript): void {
    this.#transcript = transcript;
    this.#seen = 0;
    this.#settle();
  }

  apply(event: UiEvent): void {
    this.#transcript.apply(event);
    this.#settle();
  }

  #settle(): void {
    const { items } = this.#transcript;
    const fresh = items.slice(items.findLastIndex(({ id }) => id <= this.#seen) + 1);
    this.#seen = fresh.at(-1)?.id ?? this.#seen;
    for (const item of [...this.#running.splice(0), ...fresh]) {
      if (item.kind === "call" && item.state === "running") this.#running.push(item);
      else this.#add(item, true);
    }
  }

  /** For when the same entries would now be drawn otherwise. */
  forget(): void {
    for (const entry of this.#entries) entry.drawn = undefined;
  }

  rows(width: number): string[] {
    const look: Look = { width, isOpen: this.isOpen, showThinking: this.#showThinking };
    const all: string[] = [];
    for (const entry of this.#entries) {
      const { content } = entry;
      const key = content instanceof Text ? `${width}` : `${width} ${this.isOpen} ${content.revision}`;
      if (entry.drawn?.key !== key) {
        const rows = content instanceof Text ? wrap(content, width) : itemRows(content, look);
        entry.drawn = { key, rows: paint(rows, width) };
      }
      if (entry.isApart && all.length > 0 && entry.drawn.rows.length > 0) all.push("");
      for (const row of entry.drawn.rows) all.push(row);
    }
    if (all.length <= MAX_ROWS || this.isOpen || this.#entries.length < 2) return all;
    this.#entries.splice(0, this.#entries.length >> 1);
    return this.rows(width);
  }

  /** The calls that are running, which share `height`. */
  live(width: number, height: number): Text[] {
    const each = Math.max(1, Math.min(LIVE_ROWS, Math.floor((height - 1) / this.#running.length)));
    const rows = this.#running.flatMap((call) => liveRows(call, width, each));
    if (rows.length === 0 || height < 2) return [];
    return [BLANK, ...(rows.length < height ? rows : [...rows.slice(0, height - 2), more(rows.length - height + 2)])];
  }
}
