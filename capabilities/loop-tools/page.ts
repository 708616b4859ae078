import { RhoError } from "../../base/errors.ts";

/** Room for the line that ends a page, so that a page is never itself too long. */
const FOOTER_CHARS = 120;
/** How far before a match its line may start. */
const LEAD_CHARS = 200;

const splitsPair = (text: string, place: number): boolean => (text.codePointAt(place - 1) ?? 0) > 0xffff;

/** A part of `text`, and where the next begins. Pages that follow each other add up to the whole. */
export function pageOf(
  text: string,
  wanted: { offset: number; limit?: number; find?: string },
  maxChars: number,
): string {
  const { offset, limit = maxChars, find } = wanted;
  if (offset >= text.length) {
    throw new RhoError("invalid_input", {
      problem: `The artifact ends at ${text.length}.`,
      remedy: "Give a smaller offset.",
    });
  }
  let start = offset;
  if (find !== undefined) {
    const found = text.indexOf(find, offset);
    if (found < 0) return `[That text is not in characters ${offset} to ${text.length}.]`;
    start = Math.max(offset, text.lastIndexOf("\n", found - 1) + 1, found - LEAD_CHARS);
  }
  if (splitsPair(text, start)) start--;
  let end = Math.min(text.length, start + Math.min(limit, maxChars - FOOTER_CHARS));
  if (splitsPair(text, end)) end++;
  const next = end < text.length ? `The next offset is ${end}.` : "That is the end.";
  return `${text.slice(start, end)}\n[Characters ${start} to ${end} of ${text.length}. ${next}]`;
}
