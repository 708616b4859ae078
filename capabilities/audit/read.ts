import { closeSync, fstatSync, openSync, statSync } from "node:fs";
import { setImmediate as letOthersRun, setTimeout as sleep } from "node:timers/promises";
import { tryParseJson } from "../../base/fallback.ts";
import type { Json } from "../../base/json.ts";
import { isObject } from "../../base/json.ts";
import { LogFiles, openIfThere } from "./files.ts";
import { Lines } from "./lines.ts";
import { OpenLog } from "./open.ts";

const POLL_MS = 100;

/** One line of the log. */
export interface AuditEvent {
  type: string;
  time: number;
  [field: string]: Json;
}

export interface AuditQuery {
  /** Any of these. `tool` also stands for `tool.start`, `tool.end` and the rest. */
  types?: string[];
  tool?: string;
  /** In milliseconds since 1970. */
  since?: number;
  failed?: boolean;
  /** Only so many of the newest that match. */
  last?: number;
  /** Goes on with new events, until the signal aborts. */
  follow?: boolean;
  signal?: AbortSignal;
}

const isFailure = ({ type, ok, error, problems }: AuditEvent): boolean =>
  ok === false ||
  error !== undefined ||
  (Array.isArray(problems) && problems.length > 0) ||
  type.endsWith(".failed") ||
  type === "audit.gap";

function matches(event: AuditEvent, { types, tool, since, failed }: AuditQuery): boolean {
  return (
    (!types?.length || types.some((type) => event.type === type || event.type.startsWith(`${type}.`))) &&
    (tool === undefined || event.tool === tool || (event.type === "plugin.crashed" && event.in === tool)) &&
    (since === undefined || event.time >= since) &&
    (!failed || isFailure(event))
  );
}

/** A line that is no event, such as a torn one, is for `verifyAudit` to judge. */
function parse(line: Buffer): AuditEvent | undefined {
  const event = tryParseJson(line.toString());
  const isEvent = isObject(event) && typeof event.type === "string" && typeof event.time === "number";
  return isEvent ? (event as AuditEvent) : undefined;
}

function* eventsOf(lines: Lines, query: AuditQuery): Generator<AuditEvent> {
  for (const line of lines.read()) {
    const event = parse(line);
    if (event && matches(event, query)) yield event;
  }
}

interface Source {
  number: number;
  lines: Lines;
}

/** Reads the newest file first, and no more files than it takes. */
function lastEvents(files: Lines[], query: AuditQuery, count: number): AuditEvent[] {
  let newest: AuditEvent[] = [];
  for (const lines of files.toReversed()) {
    const wanted = count - newest.length;
    if (wanted === 0) {
      lines.offset = fstatSync(lines.fd).size;
      continue;
    }
    const found: AuditEvent[] = [];
    for (const event of eventsOf(lines, query)) if (found.push(event) === 2 * wanted) found.splice(0, wanted);
    newest = [...found.slice(-wanted), ...newest];
  }
  return newest;
}

/** Reads on in the newest files, and opens each one that comes after them. */
class Follower implements Disposable {
  readonly #files: LogFiles;
  /** The last two: a line that was on its way during a rotation lands in the file before the current one. */
  readonly #sources: Source[];
  readonly #opened = new Set<number>();

  constructor(files: LogFiles, sources: Source[]) {
    this.#files = files;
    this.#sources = sources.slice(-2);
  }

  *poll(query: AuditQuery): Generator<AuditEvent> {
    const last = this.#sources.at(-1);
    const inode = statSync(this.#files.current, { throwIfNoEntry: false })?.ino;
    if (inode !== undefined && inode !== (last && fstatSync(last.lines.fd).ino)) this.#openNewer(last);
    for (const { lines } of this.#sources) {
      lines.offset = Math.min(lines.offset, fstatSync(lines.fd).size);
      yield* eventsOf(lines, query);
    }
    for (const { lines } of this.#sources.splice(0, this.#sources.length - 2)) {
      if (this.#opened.delete(lines.fd)) closeSync(lines.fd);
    }
  }

  #openNewer(last: Source | undefined): void {
    const current = this.#open(this.#files.current);
    if (current === undefined) return;
    const number = this.#files.numberOf(current);
    for (const between of this.#files.numbers("jsonl")) {
      const fd = between > (last?.number ?? 0) && between < number && this.#open(this.#files.rotated(between));
      if (fd) this.#sources.push({ number: between, lines: new Lines(fd) });
    }
    // With the same number, it is the same file, saved anew by an editor.
    this.#sources.push({ number, lines: new Lines(current, number === last?.number ? last.lines.offset : 0) });
  }

  #open(path: string): number | undefined {
    const fd = openIfThere(path);
    if (fd !== undefined) this.#opened.add(fd);
    return fd;
  }

  [Symbol.dispose](): void {
    for (const fd of this.#opened) closeSync(fd);
  }
}

/** The events that match, oldest first. It holds no more of the log in memory than `last` asks for. */
export async function* readAudit(file: string, query: AuditQuery = {}): AsyncGenerator<AuditEvent> {
  const { last, follow, signal } = query;
  const files = new LogFiles(file);
  using log = OpenLog.of(files);
  const sources = log.parts.flatMap(({ number, fd }) => (fd === undefined ? [] : { number, lines: new Lines(fd) }));
  using opened = new DisposableStack();
  const decisions = log.decisions.map((path) => new Lines(opened.adopt(openSync(path, "r"), closeSync)));
  const all = [...decisions, ...sources.map(({ lines }) => lines)];
  if (last !== undefined) yield* lastEvents(all, query, last);
  for (const lines of last === undefined ? all : []) {
    yield* eventsOf(lines, query);
    await letOthersRun();
    if (signal?.aborted) return;
  }
  using follower = new Follower(files, sources);
  while (follow && !signal?.aborted) {
    yield* follower.poll(query);
    await sleep(POLL_MS);
  }
}
