// Compares how two runs of a call left the project's files.
import { isUtf8 } from "node:buffer";
import { MB } from "../../base/bytes.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import { type FinalState, listFinalStates } from "../../sandbox/effects/files/final-state.ts";
import type { Playback } from "../../sandbox/effects/playback.ts";
import { dropsDelegatedWork } from "./actions.ts";
import { diffText, listChangedWords, MAX_MISMATCHES, type Mismatch, saying, show } from "./values.ts";

/** The files that differ stay in memory, so no more are compared once they add up to this. */
const MAX_DIFFERING_BYTES = 32 * MB;

function* diffFile(path: string, was: FinalState, is: FinalState, redactor: Redactor): Generator<Mismatch> {
  const common = { in: "files", verdict: "different" } as const;
  const toText = (bytes: Buffer): string | undefined => (isUtf8(bytes) ? redactor.text(bytes.toString()) : undefined);
  const isWhole = ({ how }: FinalState): boolean => how === "written" || how === "left as it was";
  if (was.bytes && is.bytes && (was.how === is.how || (isWhole(was) && isWhole(is)))) {
    if (!was.bytes.equals(is.bytes)) {
      const [old, now] = [toText(was.bytes), toText(is.bytes)];
      const place = { in: "files", name: path, pattern: "a file's content" } as const;
      yield old !== undefined && now !== undefined
        ? diffText(place, old, now)
        : { ...common, summary: `${place.pattern} changed`, text: `${path} differs, and is not text`, words: [path] };
    }
  } else if (was.how !== is.how) {
    const isDropped = is.how === "left as it was";
    const change = isDropped
      ? `no longer ${was.how}`
      : `now ${is.how}${was.how === "left as it was" ? "" : `, not ${was.how}`}`;
    const content = !isDropped && is.bytes && toText(is.bytes);
    const summary = `a file is ${change.replace(/ (from|to) .+/s, "")}`;
    yield { ...common, summary, text: `${path} is ${change}${content ? `: ${show(content)}` : ""}` };
    return;
  }
  if (was.mode !== undefined && is.mode !== undefined && was.mode !== is.mode) {
    const text = `the mode of ${path} was ${was.mode.toString(8)}, and is now ${is.mode.toString(8)}`;
    yield { ...common, summary: "a file's mode changed", text };
  }
  // If the proposed build leaves the file alone, today's time may be the one that the recorded call set.
  const isUntouched = is.how === "left as it was" && !is.time?.isSet;
  if (was.time && is.time && (was.time.isSet || is.time.isSet) && (was.time.ms !== is.time.ms || isUntouched)) {
    const change = !is.time.isSet ? "is no longer set" : was.time.isSet ? "is set to another" : "is now set";
    const [summary, text] = [`a file's time ${change}`, `the time of ${path} ${change}`];
    yield { ...common, summary, text, words: was.time.isSet && is.time.isSet ? ["a file's time"] : undefined };
  }
  if (was.isEmptiedBlindly && !is.isEmptiedBlindly) {
    const text = `${path} is no longer emptied first, and the record doesn't show what was in it`;
    yield saying("unknown", "files", "a folder is no longer emptied first", text);
  }
}

export async function diffFiles(before: Playback, after: Playback, redactor: Redactor): Promise<Mismatch[]> {
  const found: Mismatch[] = [];
  const oneSided: Record<"dropped" | "added", { path: string; state: FinalState; mismatch: Mismatch }[]> = {
    dropped: [],
    added: [],
  };
  let heldBytes = 0;
  const mayReplaceProgram = dropsDelegatedWork(before, after);
  for await (const [path, was, is] of listFinalStates([before, after])) {
    const mismatches = [...diffFile(path, was, is, redactor)];
    // The program that no longer runs may have done the same to this file.
    if (mayReplaceProgram && was.how === "left as it was") for (const one of mismatches) one.verdict = "unknown";
    const [mismatch] = mismatches;
    if (mismatch && !was.bytes !== !is.bytes)
      oneSided[was.bytes ? "dropped" : "added"].push({ path, state: was.bytes ? was : is, mismatch });
    if (mismatch) heldBytes += (was.bytes?.length ?? 0) + (is.bytes?.length ?? 0);
    if (found.push(...mismatches) > MAX_MISMATCHES || heldBytes > MAX_DIFFERING_BYTES) break;
  }
  for (const guess of after.guesses.difference(before.guesses)) {
    const summary = "it now depends on whether a file was there";
    found.push(saying("unknown", "files", summary, `it now works only if ${guess}, which the record doesn't show`));
  }
  // A file's name may hold the time or a random word.
  for (const [index, was] of oneSided.dropped.entries()) {
    const is = oneSided.added[index];
    if (!is) break;
    const words = listChangedWords("a file", `${was.path}\n${was.state.bytes}`, `${is.path}\n${is.state.bytes}`);
    for (const { mismatch } of [was, is]) mismatch.words = words;
  }
  return found;
}
