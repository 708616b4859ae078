// Turns what was found about a call into the form that is stored and shown.
import { isObject } from "../../base/json.ts";
import { clip, clipJson } from "../../base/text.ts";
import { unifiedDiff } from "../review/diff.ts";
import type { RecordSummary } from "../store/records.ts";
import { byVerdict, type Difference, type Finding, type PastCall } from "./report.ts";
import { parseStoredName } from "./subjects.ts";
import type { Mismatch } from "./values.ts";

const MAX_DIFFERENCES = 10;
const MAX_INPUT_CHARS = 2000;
const MAX_DIFF_CHARS = 2000;

export function toPastCall({ id, tool, input, time, fingerprint }: RecordSummary): PastCall {
  const subject = parseStoredName(tool);
  const shown = subject.kind === "gate" && isObject(input) ? (input.input ?? null) : input;
  const clipped = clipJson(shown, MAX_INPUT_CHARS);
  return { id, ...subject, input: clipped, ...(clipped !== shown && { fingerprint }), time };
}

function toDifference({ words: _, source: __, texts, ...difference }: Mismatch): Difference {
  return texts ? { ...difference, diff: clip(unifiedDiff(...texts, 1), MAX_DIFF_CHARS) } : difference;
}

/** `mismatches` come worst first. One of each kind is kept before any second, so that a long run hides no other. */
export function summarizeMismatches(mismatches: Mismatch[]): Pick<Finding, "verdict" | "differences" | "more"> {
  const firsts = [...Map.groupBy(mismatches, ({ summary }) => summary).values()].map(([first]) => first);
  const kept = new Set(new Set([...firsts, ...mismatches]).values().take(MAX_DIFFERENCES));
  const differences = mismatches.filter((one) => kept.has(one)).map(toDifference);
  const more = mismatches.length - differences.length;
  return { verdict: differences[0]?.verdict ?? "same", differences, ...(more > 0 && { more }) };
}

export function addDifference(finding: Finding, difference: Difference): void {
  finding.differences = [difference, ...finding.differences].sort(byVerdict);
  finding.verdict = finding.differences[0]?.verdict ?? difference.verdict;
}
