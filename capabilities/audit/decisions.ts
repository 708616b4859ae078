// Decisions are the events that say who allowed what. They are synced at once, and outlive the log's deleted files.

import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { writeDurably } from "../../base/durable.ts";
import { HASH_CHARS } from "./chain.ts";
import { readLines } from "./lines.ts";

/** Keep this list in step with docs/reference/audit.md. */
export const DECISIONS: ReadonlySet<string> = new Set([
  "generation.activated",
  "proposal.rejected",
  "plugin.added",
  "policy.changed",
  "safe-mode.changed",
  "secret.changed",
  "login.changed",
  "records.cleared",
]);

/** Only `v`, `run`, `seq` and `time` precede `type`, so it is within this many characters of a line's start. */
const START_CHARS = 160;

function isDecision(line: Buffer): boolean {
  const start = line.toString("latin1", 0, START_CHARS);
  return DECISIONS.has(/"type":"([^"]*)"/.exec(start)?.[1] ?? "");
}

/** Copies the decisions of a file that is about to be pruned, byte for byte. With none, it makes no file. */
export function keepDecisions(from: string, to: string): void {
  if (existsSync(to)) return;
  const kept = [...readLines(from).filter(isDecision)].flatMap((line) => [line, Buffer.from("\n")]);
  if (kept.length > 0) writeDurably(to, Buffer.concat(kept));
}

/** Hashes these files of decisions, in order. Returns `undefined` if there are none. */
export function hashDecisions(paths: string[]): string | undefined {
  const digest = createHash("sha256");
  for (const path of paths) digest.update(readFileSync(path));
  return paths.length > 0 ? digest.digest("hex").slice(0, HASH_CHARS) : undefined;
}
