import type { CallRecord } from "../../replay/record.ts";
import { findKind, RECORDS, type RecordKind } from "./limits.ts";

interface Entry {
  record: CallRecord;
  input: string;
  place: number;
  /** Whether a newer record of its kind has the same input. */
  isRepeated: boolean;
}

/** One tool's records that are not written yet. It keeps only as many as the database would. */
export class RecordQueue {
  readonly #entries: Record<RecordKind, Entry[]> = { success: [], failure: [], crash: [] };
  #added = 0;

  /** Returns by how many bytes the queue has grown. */
  add(record: CallRecord): number {
    const kind = findKind(record);
    const entries = this.#entries[kind];
    const input = JSON.stringify(record.input);
    const same = entries.findLast((entry) => entry.input === input);
    if (same) same.isRepeated = true;
    entries.push({ record, input, place: this.#added++, isRepeated: false });
    const { heldBytes = 0 } = record;
    if (entries.length <= RECORDS.kept[kind]) return heldBytes;
    // As in `Records.add`, a repeated input is dropped before any other.
    const [dropped] = entries.splice(
      Math.max(
        0,
        entries.findIndex(({ isRepeated }) => isRepeated),
      ),
      1,
    );
    return heldBytes - (dropped?.record.heldBytes ?? 0);
  }

  /** Oldest first. */
  list(): CallRecord[] {
    const entries = Object.values(this.#entries).flat();
    return entries.sort((a, b) => a.place - b.place).map(({ record }) => record);
  }
}
