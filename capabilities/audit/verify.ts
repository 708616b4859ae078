import { readSync } from "node:fs";
import { setImmediate as letOthersRun } from "node:timers/promises";
import { Chain, claimedLinks, HASH_CHARS, isTorn, type Links, ORIGIN, startsLikeLine, verifiedLinks } from "./chain.ts";
import { hashDecisions } from "./decisions.ts";
import { LogFiles, readHeader } from "./files.ts";
import { Lines, readLines } from "./lines.ts";
import { type OpenLog, openLog, type Part } from "./open.ts";

const MAX_FAULTS = 100;

const FAULTS = {
  edited: "This line doesn't match its hash: it was edited, or rho didn't write it.",
  repeated: "This line is a copy of an earlier one.",
  reordered: "This line is out of order: the one that it was written after comes later.",
  missing: "The line that came before this one is gone or changed, or this one was put here from elsewhere.",
  truncated: "The file ends too soon: this line was written, and it is gone or cut short.",
  missing_file: "This file is gone, and rho didn't prune it.",
  wrong_file: "This file doesn't carry on from the one before it.",
  lost_decisions: "The decisions that were kept from pruned files are not those that this line names.",
} as const;

interface AuditFault {
  file: string;
  /** Absent if the fault is with the whole file. */
  line?: number;
  code: keyof typeof FAULTS;
  message: string;
}

export interface Verified {
  ok: boolean;
  files: number;
  lines: number;
  /** The last line's hash. It covers all earlier lines, so a copy kept elsewhere can show later tampering. */
  lastHash: string | null;
  problems: AuditFault[];
}

const fault = (code: AuditFault["code"], file: string, line?: number): AuditFault => ({
  file,
  ...(line !== undefined && { line }),
  code,
  message: FAULTS[code],
});

/** Checks one file's hash chain, and compares it with the file's `.heads`. */
class FileCheck {
  /** Each hash and state that the chain has had, and the line that gave it. */
  readonly known = new Map<string, number>();
  lines = 0;
  first: Links | undefined;
  last: Links | undefined;
  readonly #faults = new Map<number, AuditFault["code"]>();
  /** The lines whose `prev` was unknown when they were read, with that `prev`. */
  readonly #unlinked = new Map<number, string>();
  readonly #chain = new Chain();

  constructor(fd: number, headsFd: number | undefined) {
    // Reading `.heads` first ensures that each head's line is already in the file, even during writes.
    const heads = headsFd === undefined ? [] : [...new Lines(headsFd).read()];
    const lines = new Lines(fd);
    for (const line of lines.read()) this.#check(line);
    // A last line with no newline may be unfinished, which is no fault as long as it starts with "{".
    const next = Buffer.from("{");
    readSync(fd, next, 0, 1, lines.offset);
    if (!startsLikeLine(next)) this.#faults.set(this.lines + 1, "edited");
    if (this.lines === 0) this.#faults.set(1, "truncated");
    for (const [line, prev] of this.#unlinked) this.#faults.set(line, this.known.has(prev) ? "reordered" : "missing");
    // A half-written head is joined to the next one, so only the end of each line is used.
    this.#checkHeads(heads.map((head) => head.subarray(-HASH_CHARS).toString()));
  }

  #check(line: Buffer): void {
    const number = ++this.lines;
    const links = verifiedLinks(line);
    if (links) {
      if (this.known.has(links.hash)) return void this.#faults.set(number, "repeated");
      const isExplained = number === 1 || this.#faults.get(number - 1) === "edited";
      if (!this.known.has(links.prev) && !isExplained) this.#unlinked.set(number, links.prev);
      if (number === 1) this.first = links;
      this.last = links;
      this.#chain.add(links);
      this.known.set(links.hash, number);
    } else {
      this.#chain.addCorrupt(line);
      if (number === 1 || !isTorn(line)) this.#faults.set(number, "edited");
      // Accept the hash that the line had before the edit, so that the lines around it are not reported too.
      const claimed = this.#faults.has(number) && claimedLinks(line);
      if (claimed && !this.known.has(claimed.hash)) this.known.set(claimed.hash, number);
    }
    this.known.set(this.#chain.state, number);
  }

  #checkHeads(heads: string[]): void {
    let reached = 1;
    for (const head of heads) {
      const line = this.known.get(head);
      if (line !== undefined) reached = Math.max(reached, line);
      else if (!this.#faults.has(reached) && !this.#faults.has(reached + 1)) {
        this.#faults.set(reached + 1, reached >= this.lines ? "truncated" : "missing");
      }
    }
  }

  faults(file: string): AuditFault[] {
    return [...this.#faults].sort(([a], [b]) => a - b).map(([line, code]) => fault(code, file, line));
  }
}

/** Checks a file's first line, which links it to the file before. */
function checkFirstLine(part: Part & { fd: number }, { first }: FileCheck, before?: FileCheck): AuditFault | undefined {
  if (!first) return undefined;
  const header = readHeader(part.fd);
  if (!header) return fault("missing", part.path, 1);
  const carriesOn = before ? before.known.has(first.prev) : part.number > 1 || first.prev === ORIGIN;
  return header.file === part.number && carriesOn ? undefined : fault("wrong_file", part.path, 1);
}

/** Checks the `.decisions` files: each line against its own hash, and all against the hash in later files' headers. */
function checkDecisions(files: LogFiles, log: OpenLog): AuditFault[] {
  const edited = log.decisions.flatMap((path) =>
    [...readLines(path)].flatMap((line, at) =>
      verifiedLinks(line) || isTorn(line) ? [] : fault("edited", path, at + 1),
    ),
  );
  if (edited.length > 0) return edited;
  const hasOtherHash = ({ fd }: Part): boolean => {
    const header = fd === undefined ? undefined : readHeader(fd);
    return header !== undefined && header.decisions !== hashDecisions(files.decisionsBefore(header.oldestFile));
  };
  const mismatch = log.parts.findLast(hasOtherHash);
  return mismatch ? [fault("lost_decisions", mismatch.path, 1)] : [];
}

/** Checks the whole log, one file at a time. It may run while other processes write and rotate the log. */
export async function verifyAudit(file: string): Promise<Verified> {
  const files = new LogFiles(file);
  using opened = new DisposableStack();
  const log = openLog(files, opened);
  const verified: Verified = { ok: true, files: 0, lines: 0, lastHash: null, problems: checkDecisions(files, log) };
  let before: FileCheck | undefined;
  for (const { number, path, fd, headsFd } of log.parts) {
    const found: AuditFault[] = [];
    let check: FileCheck | undefined;
    if (fd === undefined) found.push(fault("missing_file", path));
    else {
      check = new FileCheck(fd, headsFd);
      const atStart = checkFirstLine({ number, path, fd }, check, before);
      if (atStart) found.push(atStart);
      if (headsFd === undefined) found.push(fault("missing_file", files.heads(number)));
      found.push(...check.faults(path).slice(0, MAX_FAULTS));
      verified.files++;
      verified.lines += check.lines;
      verified.lastHash = check.last?.hash ?? verified.lastHash;
    }
    verified.problems.push(...found);
    before = found.length === 0 ? check : undefined; // Skips the link to a faulty file, or its fault would show twice.
    await letOthersRun();
  }
  return { ...verified, ok: verified.problems.length === 0, problems: verified.problems.slice(0, MAX_FAULTS) };
}
