import { hash } from "node:crypto";

// The log's hash chain, which all processes share without a lock. A line ends with `prev`, the chain's state as its
// writer last saw it, and `hash`, which covers the line. Nearly always `prev` is the hash of the line before. If
// another process's line got in between, both stay where they are, and the next state is a hash of the two.

export const HASH_CHARS = 32;
/** The state before the first line of a log. */
export const ORIGIN: string = "0".repeat(HASH_CHARS);
const LINE_START = '{"v":1,"run":"';

const LINKS = /^,"prev":"([0-9a-f]{32})","hash":"([0-9a-f]{32})"\}$/;
const LINKS_BYTES = ',"prev":"","hash":""}'.length + 2 * HASH_CHARS;
const UNHASHED_BYTES = ',"hash":""}'.length + HASH_CHARS;

const digest = (data: string | Buffer): string => hash("sha256", data).slice(0, HASH_CHARS);

export interface Links {
  prev: string;
  hash: string;
}

/** Adds `prev` and `hash` to a JSON object, given as a line with its newline. */
export function seal(json: string, prev: string): Links & { line: string } {
  const hashed = `${json.slice(0, -"}\n".length)},"prev":"${prev}"`;
  const own = digest(hashed);
  return { prev, hash: own, line: `${hashed},"hash":"${own}"}\n` };
}

/** Returns the `prev` and `hash` at the end of a line, without checking them. Pass the line without its newline. */
export function claimedLinks(line: Buffer): Links | undefined {
  const [, prev, own] = LINKS.exec(line.subarray(-LINKS_BYTES).toString("latin1")) ?? [];
  return prev && own ? { prev, hash: own } : undefined;
}

/** Returns a line's links if its hash is correct. */
export function verifiedLinks(line: Buffer): Links | undefined {
  const links = claimedLinks(line);
  return links?.hash === digest(line.subarray(0, -UNHASHED_BYTES)) ? links : undefined;
}

export const startsLikeLine = (bytes: Buffer): boolean => bytes[0] === LINE_START.charCodeAt(0);

/** Whether this is what an interrupted write leaves: the start of a line, joined to the whole line that came next. */
export function isTorn(line: Buffer): boolean {
  if (!startsLikeLine(line)) return false;
  for (let at = line.indexOf(LINE_START, 1); at > 0; at = line.indexOf(LINE_START, at + 1)) {
    if (verifiedLinks(line.subarray(at))) return true;
  }
  return false;
}

/** The state of one file's chain, line by line. */
export class Chain {
  /** A hash that covers every line so far. */
  state: string = ORIGIN;
  #lastHash: string | undefined;

  /** Whether `prev` is the previous line's hash. The state is then this line's hash, so a reader can start there. */
  follows({ prev }: Links): boolean {
    return prev === this.#lastHash;
  }

  add(links: Links): void {
    const isInTurn = this.state === ORIGIN || links.prev === this.state || this.follows(links);
    this.state = isInTurn ? links.hash : digest(this.state + links.hash);
    this.#lastHash = links.hash;
  }

  /** Adds a line whose hash is wrong or missing. */
  addCorrupt(line: Buffer): void {
    this.state = digest(this.state + digest(line));
    this.#lastHash = undefined;
  }
}
