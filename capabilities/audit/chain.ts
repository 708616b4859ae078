import { hash } from "node:crypto";

// One chain for all processes, and no lock. A line ends with `prev`, the chain's state as its writer last saw it, and
// `hash`, which covers the line. Nearly always `prev` is the hash of the line before. When another process's line got
// in between, both stay where they landed, and the state that the next line names covers the two of them, in order.

export const HASH_CHARS = 32;
/** The state before the first line of a log. */
export const ORIGIN: string = "0".repeat(HASH_CHARS);
/** How every line starts. */
const LINE_START = '{"v":1,"run":"';

const LINKS = /^,"prev":"([0-9a-f]{32})","hash":"([0-9a-f]{32})"\}$/;
const LINKS_BYTES = ',"prev":"","hash":""}'.length + 2 * HASH_CHARS;
const UNHASHED_BYTES = ',"hash":""}'.length + HASH_CHARS;

const digest = (data: string | Buffer): string => hash("sha256", data).slice(0, HASH_CHARS);

export interface Links {
  prev: string;
  hash: string;
}

/** Adds `prev` and `hash` to a line that holds one JSON object. */
export function seal(json: string, prev: string): Links & { line: string } {
  const hashed = `${json.slice(0, -"}\n".length)},"prev":"${prev}"`;
  const own = digest(hashed);
  return { prev, hash: own, line: `${hashed},"hash":"${own}"}\n` };
}

/** What a line, without its newline, says of itself. */
export function claimedLinks(line: Buffer): Links | undefined {
  const [, prev, own] = LINKS.exec(line.subarray(-LINKS_BYTES).toString("latin1")) ?? [];
  return prev && own ? { prev, hash: own } : undefined;
}

/** The same, if it is true. */
export function linksOf(line: Buffer): Links | undefined {
  const links = claimedLinks(line);
  return links?.hash === digest(line.subarray(0, -UNHASHED_BYTES)) ? links : undefined;
}

export const startsLikeLine = (bytes: Buffer): boolean => bytes[0] === LINE_START.charCodeAt(0);

/** What a write that was cut short leaves: the start of a line, run together with the whole line that came next. */
export function isTorn(line: Buffer): boolean {
  if (!startsLikeLine(line)) return false;
  for (let at = line.indexOf(LINE_START, 1); at > 0; at = line.indexOf(LINE_START, at + 1)) {
    if (linksOf(line.subarray(at))) return true;
  }
  return false;
}

/** The state of one file's chain, line by line. */
export class Chain {
  /** Covers every line so far. */
  state: string = ORIGIN;
  #lastHash: string | undefined;

  /** Whether the line names the one just before it. From such a line on, the state needs nothing earlier. */
  follows({ prev }: Links): boolean {
    return prev === this.#lastHash;
  }

  add(links: Links): void {
    const isInTurn = this.state === ORIGIN || links.prev === this.state || this.follows(links);
    this.state = isInTurn ? links.hash : digest(this.state + links.hash);
    this.#lastHash = links.hash;
  }

  /** For a line that fails its own hash. */
  addUnsound(line: Buffer): void {
    this.state = digest(this.state + digest(line));
    this.#lastHash = undefined;
  }
}
