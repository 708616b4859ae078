// `timeOrigin` is 0, so `performance.now()` is `Date.now()`. An origin read at load would differ in a call's replay.

interface Entry {
  name: string;
  entryType: "mark" | "measure";
  startTime: number;
  duration: number;
  detail: unknown;
}
type MarkOrTime = string | number | undefined;
type MeasureOptions = { start?: MarkOrTime; end?: MarkOrTime; detail?: unknown };

let entries: Entry[] = [];

function record(entry: Entry): Entry {
  entries.push(entry);
  return entry;
}

function resolveTime(markOrTime: MarkOrTime): number | undefined {
  if (typeof markOrTime !== "string") return markOrTime;
  const mark = entries.findLast(({ name, entryType }) => name === markOrTime && entryType === "mark");
  if (!mark) throw new DOMException(`The "${markOrTime}" performance mark has not been set`, "SyntaxError");
  return mark.startTime;
}

const createClear =
  (type: Entry["entryType"]) =>
  (only?: string): void => {
    entries = entries.filter(({ name, entryType }) => entryType !== type || (only !== undefined && name !== only));
  };

export const performance = {
  timeOrigin: 0,
  now: (): number => Date.now(),
  mark(name: string, options?: { startTime?: number; detail?: unknown }): Entry {
    const startTime = options?.startTime ?? Date.now();
    return record({ name, entryType: "mark", startTime, duration: 0, detail: options?.detail ?? null });
  },
  measure(name: string, from?: string | MeasureOptions, to?: string): Entry {
    const { start, end = to, detail = null } = typeof from === "object" ? from : { start: from };
    const startTime = resolveTime(start) ?? 0;
    const duration = (resolveTime(end) ?? Date.now()) - startTime;
    return record({ name, entryType: "measure", startTime, duration, detail });
  },
  getEntries: (): Entry[] => [...entries],
  getEntriesByName: (wanted: string): Entry[] => entries.filter(({ name }) => name === wanted),
  getEntriesByType: (wanted: string): Entry[] => entries.filter(({ entryType }) => entryType === wanted),
  clearMarks: createClear("mark"),
  clearMeasures: createClear("measure"),
};
