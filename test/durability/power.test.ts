// A power cut keeps only what was synced, so these tests watch what is synced before rho answers.

import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { basename } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Database } from "../../base/sqlite/database.ts";
import { openApp } from "../support/app.ts";
import { plugin, project } from "../support/rho.ts";
import { COUNT, statePath } from "./state.ts";

test("each decision waits for the disk, in the database and the audit log, and a call doesn't", async () => {
  using at = project({ ".rho/plugins/p.ts": plugin("p", COUNT) });
  await using app = await openApp({ cwd: at.root, home: at.home });
  const synced = new Set();
  const sync = fs.fdatasyncSync;
  const spy = vi.spyOn(fs, "fdatasyncSync").mockImplementation((fd) => {
    sync(fd);
    const names = fs.readdirSync(statePath(at));
    synced.add(names.find((name) => fs.statSync(statePath(at, name)).ino === fs.fstatSync(fd).ino));
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    spy.mockRestore();
    syncBuiltinESMExports();
  });
  // SQLite syncs a commit if `synchronous` is FULL, which is 2, while its transaction is open.
  const { write } = Database.prototype;
  const writes = vi.spyOn(Database.prototype, "write").mockImplementation(function (work, options) {
    const watched = () => {
      if (this.get("PRAGMA synchronous").synchronous === 2) synced.add(basename(this.file));
      return work();
    };
    return write.call(this, watched, options);
  });
  onTestFinished(() => writes.mockRestore());
  async function syncedBy(work) {
    synced.clear();
    await work();
    return [...synced].sort();
  }

  const { digest } = (await app.rho.propose()).proposal;
  const both = ["audit.jsonl", "state.db"];
  expect(await syncedBy(() => app.rho.approve({ digest }))).toEqual(both);
  await app.rho.call("p");
  expect(await syncedBy(() => app.rho.call("p"))).toEqual([]);
  expect(await syncedBy(() => app.plugins.setEnabled("p", false))).toContain("state.db");
  expect(await syncedBy(() => app.proposals.standingPolicy("same-permissions"))).toEqual(both);
  expect(await syncedBy(() => app.rho.rollback())).toEqual(both);
  await app.rho.propose({ retry: true });
  expect(await syncedBy(() => app.rho.reject())).toEqual(both);
});
