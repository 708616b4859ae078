// The origin is fixed. One taken at load would be a clock reading that a replay in a warm isolate doesn't repeat.

interface Entry {
  name: string;
  entryType: "mark" | "measure";
  startTime: number;
  duration: number;
  detail: unknown;
}
type Moment = string | number | undefined;

let entries: Entry[] = [];

function record(entry: Entry): Entry {
  entries.push(entry);
  return entry;
}

function timeOf(moment: Moment): number | undefined {
  if (typeof moment !== "string") return moment;
  const mark = entries.findLast(({ name, entryType }) => name === moment && entryType === "mark");
  if (!mark) throw new DOMException(`The "${moment}" performance mark has not been set`, "SyntaxError");
  return mark.startTime;
}

const clearing =
  (type: Entry["entryType"]) =>
  (only?: string): void => {
    entries = entries.filter(({ name, entryType }) => entryType !== type || (only !== undefined && name !== only));
  };

export const performance = {
  timeOrigin: 0,
  now: (): number => Date.now(),
  mark: (name: string, options?: { startTime?: number; detail?: unknown }): Entry =>
    record({
      name,
      entryType: "mark",
      startTime: options?.startTime ?? Date.now(),
      duration: 0,
      detail: options?.detail ?? null,
    }),
  measure(name: string, from?: string | { start?: Moment; end?: Moment; detail?: unknown }, to?: string): Entry {
    const { start, end = to, detail = null } = typeof from === "object" ? from : { start: from };
    const startTime = timeOf(start) ?? 0;
    return record({ name, entryType: "measure", startTime, duration: (timeOf(end) ?? Date.now()) - startTime, detail });
  },
  getEntries: (): Entry[] => [...entries],
  getEntriesByName: (wanted: string): Entry[] => entries.filter(({ name }) => name === wanted),
  getEntriesByType: (wanted: string): Entry[] => entries.filter(({ entryType }) => entryType === wanted),
  clearMarks: clearing("mark"),
  clearMeasures: clearing("measure"),
};
