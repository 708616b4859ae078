// The lines that say who allowed what. They are synced when they are written, and outlive the file that they are in.

import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { writeDurably } from "../../base/durable.ts";
import { openFile } from "../../base/files.ts";
import { HASH_CHARS } from "./chain.ts";
import { Lines } from "./lines.ts";

/** docs/reference/audit.md lists the same ones. */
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

/** Only rho's own fields come before the type, so it is within this many characters of a line's start. */
const START_CHARS = 160;

function isDecision(line: Buffer): boolean {
  const start = line.toString("latin1", 0, START_CHARS);
  return DECISIONS.has(/"type":"([^"]*)"/.exec(start)?.[1] ?? "");
}

/** Copies the decisions of a file that is about to be pruned, byte for byte. With none, it makes no file. */
export function keepDecisions(from: string, to: string): void {
  if (existsSync(to)) return;
  const kept: Buffer[] = [];
  using file = openFile(from, "r");
  for (const line of new Lines(file.fd).read())
    if (isDecision(line)) kept.push(Buffer.concat([line, Buffer.from("\n")]));
  if (kept.length > 0) writeDurably(to, Buffer.concat(kept));
}

/** Covers these files of decisions, in order. `undefined` if there are none. */
export function hashDecisions(paths: string[]): string | undefined {
  const digest = createHash("sha256");
  for (const path of paths) digest.update(readFileSync(path));
  return paths.length > 0 ? digest.digest("hex").slice(0, HASH_CHARS) : undefined;
}
