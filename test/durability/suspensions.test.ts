// Formats 1 and 2 stored why a plugin was suspended as a sentence alone.
import { expect, test } from "vitest";
import { Database } from "../../base/sqlite/database.ts";
import { EMPTY_SLOT } from "../../generations/lifecycle/state.ts";
import { MIGRATIONS } from "../../generations/store/schema.ts";
import { Store } from "../../generations/store/store.ts";
import { project } from "../support/rho.ts";
import { statePath } from "./state.ts";

const REASONS = {
  incompatible: "It doesn't work under this version of rho. Its stored sources are damaged.",
  damaged: "rho's record of it was damaged. `rho enable NAME` turns it on again.",
  crashes: '2.0.0 crashed three times, and going back to 1.0.0 would let it read "é/**" again.',
};
const build = { id: "id", version: "1.0.0", sourceHash: "hash", tools: ["t"], gated: [] };
const running = { ...EMPTY_SLOT, build, origin: 1, holds: [{ sourceHash: null, why: "rolled back" }] };

test.each([1, 2])("each suspension in format %i gets its cause, and keeps its words", async (format) => {
  using at = project();
  const slots = {
    running,
    ...Object.fromEntries(Object.entries(REASONS).map(([cause, suspended]) => [cause, { ...running, suspended }])),
    storage: { ...running, suspended: "1.0.0 can't read the storage.", savedCopy: 4 },
    disabled: { ...running, suspended: "A person disabled it. `rho enable` turns it on again." },
  };
  {
    using old = await Database.open(statePath(at, "state.db"), MIGRATIONS.slice(0, format));
    const rows = [
      ...Object.entries(slots).map(([name, slot]) => [name, JSON.stringify(slot)]),
      ["torn", '{"suspended'],
    ];
    for (const row of rows) old.run("INSERT INTO slots VALUES (?, 1, ?)", ...row);
  }
  using store = await Store.open(statePath(at));
  const { torn: _, ...migrated } = Object.fromEntries(store.head.slots);
  expect(migrated).toEqual({
    running,
    ...Object.fromEntries(
      Object.entries(REASONS).map(([cause, reason]) => [cause, { ...running, suspended: { cause, reason } }]),
    ),
    storage: { ...running, suspended: { cause: "storage", reason: slots.storage.suspended, savedCopy: 4 } },
    disabled: { ...running, disabled: true },
  });
  expect([...store.head.damaged]).toEqual(["torn"]);
});
