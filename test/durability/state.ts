// A project's state, as someone who goes behind rho's back finds it.
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { stateFolder } from "../../app/project/identity/states.ts";

export const statePath = ({ home, root }, file = "") => join(stateFolder(home, root), file);

export function sql(at, statement: string, ...values) {
  using db = new DatabaseSync(statePath(at, "state.db"), { timeout: 30_000 });
  return db
    .prepare(statement)
    .all(...values)
    .map((row) => ({ ...row }));
}

/** The body of a tool that adds one to two keys, and returns the count. */
export const COUNT = `
  const count = ((await call.storage.get<number>("count")) ?? 0) + 1;
  await call.storage.set("count", count);
  await call.storage.set("copy", count);
  return count;`;
