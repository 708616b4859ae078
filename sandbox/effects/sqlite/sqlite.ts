// `node:sqlite` on files, under the `read` and `write` permissions. A database in memory needs no effect: see
// worker/native/sqlite.ts. databases.ts does the work, and is loaded on first use.
import { ObservedRules } from "../files/files.ts";
import { createStubLayer } from "../files/layer.ts";
import { FileOperations } from "../files/operations.ts";
import { Overlay } from "../files/overlay.ts";
import { type FilePermissions, FileRules } from "../files/rules.ts";
import type { Handler } from "../handler.ts";
import type { EffectKind } from "../kind.ts";
import type { Playback } from "../playback.ts";
import type { Databases } from "./databases.ts";
import { record, replay } from "./replay.ts";
import { OPERATIONS, type SqliteEffect } from "./requests.ts";
import type { Setting } from "./setting.ts";

function serve(getSetting: () => Setting | Promise<Setting>): Handler<SqliteEffect> {
  let databases: Databases | undefined;
  return async (effect, context) => {
    // The broker runs a kind's effects one at a time.
    databases ??= new (await import("./databases.ts")).Databases(await getSetting(), context);
    return databases.perform(effect, context);
  };
}

/** Every write stays in the run's overlay. */
const withoutCommit = (
  run: Pick<Setting, "plugin" | "bounds" | "overlay"> & { reach?(path: string): boolean },
): Handler<SqliteEffect> =>
  serve(() => {
    const rules = new ObservedRules(run);
    const files = new FileOperations(rules, run.overlay);
    return { ...run, rules, useFiles: (work, { signal }) => work((effect) => files.perform(effect, signal)) };
  });

/** The permissions are those of the files kind, so this kind adds none. */
const asFileUser = <Run extends { plugin: object }>(run: Run): Run & Pick<Setting, "plugin"> =>
  run as Run & Pick<Setting, "plugin">;

export const sqlite: EffectKind<typeof OPERATIONS> = {
  operations: OPERATIONS,
  performer: "program",
  permissions: {},
  exampleFields: {},
  // `Databases` checks permissions, since only the overlay can resolve a path's links.
  guard({ plugin }, handler) {
    // The broker looks for a secret's value in each request, so none may go around it.
    const mayUseLine = (plugin.permissions as { secretValues: string[] }).secretValues.length === 0;
    return async (effect, context) =>
      effect.op === "sqlite.useLine" && !mayUseLine ? { value: false } : handler(effect, context);
  },
  live: (run) =>
    serve(async () => {
      const { plugin, bounds } = asFileUser(run);
      const rules = new FileRules(plugin, bounds);
      return { plugin, bounds, rules, ...(await run.openDatabases(rules)) };
    }),
  example: (run) => withoutCommit(asFileUser(run)),
  trial: (run) => withoutCommit(asFileUser(run)),
  record,
  replay(given) {
    const playback = given as Playback<FilePermissions>;
    const { plugin, bounds } = playback;
    if (playback.usesOnlyToday("files")) {
      playback.consulted.add("files");
      const reach = (path: string): boolean =>
        playback.options.today?.reach(path) ||
        !playback.cannotReplay(`give ${path}, a file of keys, to unapproved code`);
      return replay(playback, withoutCommit({ plugin, bounds, overlay: playback.files.overlay, reach }));
    }
    const overlay = new Overlay(createStubLayer(() => undefined));
    return replay(playback, withoutCommit({ plugin, bounds, overlay }));
  },
};
