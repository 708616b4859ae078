// autoresearch.jsonl: the log of experiments. Verdicts use fresh measurements, never the values logged here.

import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { writeAtomically } from "../../base/atomic-write.ts";
import { RhoError } from "../../base/errors.ts";
import { tryParseJson } from "../../base/fallback.ts";
import { listMismatches } from "../../base/validate.ts";
import { tryLstat } from "./copies.ts";

const STATUSES = ["baseline", "improved", "regressed", "no_change", "checks_failed", "benchmark_failed"] as const;

/** One line of the log. The fields are documented, so they must not change. */
export interface Entry {
  iteration: number;
  timestamp: string;
  description: string;
  metric_value: number | null;
  wall_clock_ms: number | null;
  status: (typeof STATUSES)[number];
  commit: string | null;
}

const ENTRY = {
  type: "object",
  required: ["iteration", "description", "status"],
  properties: {
    iteration: { type: "integer", minimum: 0 },
    description: { type: "string" },
    metric_value: { type: ["number", "null"] },
    status: { enum: STATUSES },
    commit: { type: ["string", "null"] },
  },
};

// Boundary: project -> host. A symlink is refused, or rho would copy whatever it points to into the project.
/** Reads the log or the report, with LF for line ends. Returns "" if the file doesn't exist. */
export function readRunFile(path: string): string {
  const entry = tryLstat(path);
  if (!entry) return "";
  if (entry.isFile()) return new TextDecoder().decode(readFileSync(path)).replace(/\r\n?/g, "\n");
  throw new RhoError("invalid_log", { problem: `${basename(path)} is not a plain file.`, remedy: "Move it away." });
}

export class Log {
  readonly entries: Entry[] = [];
  /** A last line that was cut short, which is dropped. */
  readonly torn: string | undefined;
  /** The whole lines, as they were written. */
  text = "";
  readonly #path: string;

  constructor(path: string, text: string = readRunFile(path)) {
    this.#path = path;
    const lines = text.trimEnd().split("\n");
    for (const [index, line] of lines.entries()) {
      if (!line.trim()) continue;
      const value = tryParseJson(line);
      if (value === undefined && index === lines.length - 1 && /^[{\0]+("|$)/.test(line)) {
        this.torn = line;
        break;
      }
      const fault = value === undefined ? "it is not JSON" : listMismatches(ENTRY, value, "it")[0];
      if (fault) {
        throw new RhoError("invalid_log", {
          problem: `Line ${index + 1} of ${basename(path)} is not an experiment: ${fault}.`,
          remedy: "Fix or delete that line, or move the file away to start afresh.",
        });
      }
      this.entries.push({ metric_value: null, commit: null, ...(value as object) } as Entry);
      this.text += `${line}\n`;
    }
  }

  get nextIteration(): number {
    return this.entries.reduce((next, { iteration }) => Math.max(next, iteration + 1), 0);
  }

  /** Rewrites the whole log from memory, atomically, so a kill leaves no partial line. Outside edits are lost. */
  async write(...added: Entry[]): Promise<void> {
    const text = this.text + added.map((entry) => `${JSON.stringify(entry)}\n`).join("");
    await writeAtomically(this.#path, text);
    this.text = text;
    this.entries.push(...added);
  }
}
