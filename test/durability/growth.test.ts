import { expect, test } from "vitest";
import { grown, measureGrowth } from "./growth.ts";

test("reloads and calls leave no handle, process or memory behind", async () => {
  const samples = await measureGrowth({ reloads: 10, calls: 2000, stretches: 5 });
  // The database is still filling up to what it keeps: `npm run soak -- growth` runs long enough to judge it.
  expect(grown(samples.slice(1), { heapMb: 2, handles: 0, processes: 0 })).toEqual([]);
  expect(grown(samples.slice(1), { calls: 0 })).toEqual(["calls grew from 1200 to 2000"]);
});
