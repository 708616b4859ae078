// Searches bytes as Buffer's `indexOf` and `lastIndexOf` do.

const { indexOf, lastIndexOf } = Uint8Array.prototype;

/** Returns where a search from `offset` starts, or -1 if it can't match. A negative offset counts from the end. */
export function toSearchStart(length: number, needleLength: number, offset: number, forward: boolean): number {
  const start = Math.trunc(offset) + (offset <= -1 ? length : 0);
  if (start < 0) return forward || needleLength === 0 ? 0 : -1;
  if (start + needleLength <= length) return start;
  if (needleLength === 0) return length;
  return forward ? -1 : length - 1;
}

/** A match starts at a multiple of `unit`, which is 2 for UTF-16. */
export function findBytes(
  bytes: Uint8Array,
  needle: Uint8Array,
  offset: number,
  forward: boolean,
  unit: number,
): number {
  const length = bytes.length - (bytes.length % unit);
  const start = toSearchStart(length, needle.length, offset, forward);
  if (needle.length === 0) return start;
  const size = needle.length - (needle.length % unit);
  const last = length - size;
  if (start < 0 || size === 0 || last < 0) return -1;
  const find = forward ? indexOf : lastIndexOf;
  let at = Math.min(start - (start % unit), last);
  while (at >= 0) {
    at = find.call(bytes, needle[0] as number, at);
    if (at < 0 || at > last) break;
    let matched = 1;
    while (matched < size && bytes[at + matched] === needle[matched]) matched++;
    if (matched === size && at % unit === 0) return at;
    at += forward ? 1 : -1;
  }
  return -1;
}
