import { closeSync, fstatSync, openSync, statSync } from "node:fs";
import { setImmediate as letOthersRun, setTimeout as sleep } from "node:timers/promises";
import { tryParseJson } from "../../base/fallback.ts";
import { isObject, type Json } from "../../base/json.ts";
import { LogFiles, openIfThere } from "./files.ts";
import { Lines } from "./lines.ts";
import { openLog } from "./open.ts";

const POLL_MS = 100;

export interface AuditEvent {
  type: string;
  time: number;
  [field: string]: Json;
}

export interface AuditQuery {
  /** Events of any of these types match. A prefix such as `tool` matches `tool.start`, `tool.end` and so on. */
  types?: string[];
  tool?: string;
  /** In milliseconds since 1970. */
  since?: number;
  failed?: boolean;
  /** Limits the result to this many of the newest matching events. */
  last?: number;
  /** Keeps yielding new events until the signal aborts. */
  follow?: boolean;
  signal?: AbortSignal;
}

const isEvent = (value: unknown): value is AuditEvent =>
  isObject(value) && typeof value.type === "string" && typeof value.time === "number";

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

/** Skips lines that are not events, such as torn ones. Reporting those is the job of `verifyAudit`. */
function* readEvents(lines: Lines, query: AuditQuery): Generator<AuditEvent> {
  for (const line of lines.read()) {
    const event = tryParseJson(line.toString());
    if (isEvent(event) && matches(event, query)) yield event;
  }
}

interface Source {
  number: number;
  lines: Lines;
}

/** Returns the last `count` matching events. It reads the newest file first, and no more files than it needs. */
function lastEvents(files: Lines[], query: AuditQuery, count: number): AuditEvent[] {
  let newest: AuditEvent[] = [];
  for (const lines of files.toReversed()) {
    const wanted = count - newest.length;
    if (wanted === 0) {
      lines.offset = fstatSync(lines.fd).size;
      continue;
    }
    const found: AuditEvent[] = [];
    for (const event of readEvents(lines, query)) if (found.push(event) === 2 * wanted) found.splice(0, wanted);
    newest = [...found.slice(-wanted), ...newest];
  }
  return newest;
}

/** Reads new lines as they are written, and moves on to the next file when the log is rotated. */
async function* followLog(files: LogFiles, earlier: Source[], query: AuditQuery): AsyncGenerator<AuditEvent> {
  // The last two files are read, because a line that is written during a rotation lands in the one before the current.
  const sources = earlier.slice(-2);
  const opened = new Set<number>();
  function open(path: string): number | undefined {
    const fd = openIfThere(path);
    if (fd !== undefined) opened.add(fd);
    return fd;
  }
  function openNewer(last: Source | undefined): void {
    const current = open(files.current);
    if (current === undefined) return;
    const number = files.currentNumber(current);
    for (const between of files.numbers("jsonl")) {
      const fd = between > (last?.number ?? 0) && between < number && open(files.rotated(between));
      if (fd) sources.push({ number: between, lines: new Lines(fd) });
    }
    // The same number with a new inode means that an editor saved the file, so reading resumes at the old offset.
    sources.push({ number, lines: new Lines(current, number === last?.number ? last.lines.offset : 0) });
  }

  try {
    while (!query.signal?.aborted) {
      const last = sources.at(-1);
      const inode = statSync(files.current, { throwIfNoEntry: false })?.ino;
      if (inode !== undefined && inode !== (last && fstatSync(last.lines.fd).ino)) openNewer(last);
      for (const { lines } of sources) {
        lines.offset = Math.min(lines.offset, fstatSync(lines.fd).size);
        yield* readEvents(lines, query);
      }
      for (const { lines } of sources.splice(0, sources.length - 2)) if (opened.delete(lines.fd)) closeSync(lines.fd);
      await sleep(POLL_MS);
    }
  } finally {
    for (const fd of opened) closeSync(fd);
  }
}

/** The events that match, oldest first. It holds no more of the log in memory than `last` asks for. */
export async function* readAudit(file: string, query: AuditQuery = {}): AsyncGenerator<AuditEvent> {
  const { last, follow, signal } = query;
  const files = new LogFiles(file);
  using opened = new DisposableStack();
  const log = openLog(files, opened);
  const sources = log.parts.flatMap(({ number, fd }) => (fd === undefined ? [] : { number, lines: new Lines(fd) }));
  const decisions = log.decisions.map((path) => new Lines(opened.adopt(openSync(path, "r"), closeSync)));
  const all = [...decisions, ...sources.map(({ lines }) => lines)];
  if (last !== undefined) yield* lastEvents(all, query, last);
  for (const lines of last === undefined ? all : []) {
    yield* readEvents(lines, query);
    await letOthersRun();
    if (signal?.aborted) return;
  }
  if (follow) yield* followLog(files, sources, query);
}
