// What a call has written to one file: a list of pieces, sorted by position, that don't overlap.
import type { Held, Spill } from "./spill.ts";

export interface Piece {
  position: number;
  length: number;
  held: Held;
}

const end = ({ position, length }: Piece): number => position + length;

/** Returns the index of the first piece that ends after `position`. */
function findPiece(pieces: Piece[], position: number): number {
  let [low, high] = [0, pieces.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (end(pieces[middle] as Piece) > position) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Removes the bytes from `from` up to `to`, and returns the index of the gap. */
export function erase(pieces: Piece[], from: number, to: number): number {
  const first = findPiece(pieces, from);
  const after = findPiece(pieces, to);
  const [head, tail] = [pieces[first], pieces[after]];
  const keepsHead = head !== undefined && head.position < from;
  const kept = keepsHead ? [{ ...head, length: from - head.position }] : [];
  if (tail) {
    const skip = Math.max(0, to - tail.position);
    const held = typeof tail.held === "number" ? tail.held + skip : tail.held.subarray(skip);
    kept.push({ position: tail.position + skip, length: tail.length - skip, held });
  }
  pieces.splice(first, after - first + 1, ...kept);
  return keepsHead ? first + 1 : first;
}

/** Puts a piece over whatever was written there before. A stream's writes merge, so its list stays short. */
export function place(pieces: Piece[], piece: Piece): void {
  if (piece.length === 0) return;
  const index = erase(pieces, piece.position, end(piece));
  const before = pieces[index - 1];
  const continues =
    typeof before?.held === "number" && end(before) === piece.position && before.held + before.length === piece.held;
  if (continues) before.length += piece.length;
  else pieces.splice(index, 0, piece);
}

/** Copies the pieces onto `target`, which holds the file's bytes from `position` on. */
export function paint(pieces: Piece[], spill: Spill, position: number, target: Buffer): void {
  for (let index = findPiece(pieces, position); index < pieces.length; index++) {
    const piece = pieces[index] as Piece;
    if (piece.position >= position + target.length) return;
    const from = Math.max(position, piece.position);
    spill.copy(piece.held, from - piece.position, target.subarray(from - position, end(piece) - position));
  }
}
