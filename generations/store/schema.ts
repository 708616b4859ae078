import { CONTENTS_TABLE } from "../../base/sqlite/content-store.ts";

/** The format's version is this list's length. A released entry never changes: add another. */
export const MIGRATIONS: readonly string[] = [
  `
  -- One row. Every write that other processes must notice raises "revision".
  CREATE TABLE head (
    revision INTEGER NOT NULL, generation INTEGER NOT NULL, locked_generation INTEGER NOT NULL,
    safe_mode TEXT, policy TEXT NOT NULL, recording INTEGER NOT NULL, collected_at INTEGER NOT NULL
  ) STRICT;
  INSERT INTO head VALUES (1, 0, 0, NULL, 'ask', 1, 0);

  CREATE TABLE slots (plugin TEXT PRIMARY KEY, revision INTEGER NOT NULL, slot TEXT NOT NULL) STRICT;
  CREATE INDEX slots_by_revision ON slots (revision);

  CREATE TABLE generations (
    generation INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind TEXT NOT NULL, by TEXT NOT NULL, reason TEXT NOT NULL
  ) STRICT;
  -- A generation holds, for each plugin, the newest of these that is not newer than it.
  CREATE TABLE placements (
    plugin TEXT NOT NULL, generation INTEGER NOT NULL, origin INTEGER NOT NULL, build TEXT,
    PRIMARY KEY (plugin, generation)
  ) STRICT;

  -- "checked_with" names the rho under which the build was last tested.
  CREATE TABLE builds (
    id TEXT PRIMARY KEY, plugin TEXT NOT NULL, time INTEGER NOT NULL, checked_with TEXT NOT NULL,
    source_hash TEXT NOT NULL, bundle_hash TEXT NOT NULL, declaration TEXT NOT NULL
  ) STRICT;
  CREATE TABLE build_files (id TEXT PRIMARY KEY, sources TEXT NOT NULL, code TEXT NOT NULL, map TEXT NOT NULL) STRICT;

  -- Keys are JSON strings, so that any JavaScript string is one.
  CREATE TABLE storage (plugin TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (plugin, key)) STRICT;
  CREATE TABLE storage_sizes (plugin TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;
  -- A plugin's storage as it stood just before "generation" changed that plugin.
  CREATE TABLE storage_copies (
    plugin TEXT NOT NULL, generation INTEGER NOT NULL, bytes INTEGER NOT NULL, entries TEXT NOT NULL,
    PRIMARY KEY (plugin, generation)
  ) STRICT;

  CREATE TABLE crashes (id INTEGER PRIMARY KEY, plugin TEXT NOT NULL, crash TEXT NOT NULL) STRICT;
  CREATE INDEX crashes_by_plugin ON crashes (plugin, id);
  CREATE TABLE logs (id INTEGER PRIMARY KEY AUTOINCREMENT, plugin TEXT NOT NULL, line TEXT NOT NULL) STRICT;
  CREATE INDEX logs_by_plugin ON logs (plugin, id);
  CREATE TABLE usage (plugin TEXT NOT NULL, tool TEXT NOT NULL, usage TEXT NOT NULL, PRIMARY KEY (plugin, tool)) STRICT;
  CREATE TABLE records (
    id INTEGER PRIMARY KEY AUTOINCREMENT, plugin TEXT NOT NULL, tool TEXT NOT NULL, crashed INTEGER NOT NULL,
    input_hash TEXT NOT NULL, bytes INTEGER NOT NULL, record TEXT NOT NULL
  ) STRICT;
  CREATE INDEX records_by_plugin ON records (plugin, tool, crashed, input_hash, bytes);
  -- What replaying gave for the source that has this hash.
  CREATE TABLE replays (source_hash TEXT PRIMARY KEY, plugin TEXT NOT NULL, replay TEXT NOT NULL) STRICT;
  `,
  `
  ALTER TABLE head DROP COLUMN locked_generation;

  -- Calls whose storage is committed while their undo log is still on disk. A recovery keeps their files.
  CREATE TABLE commits (id TEXT PRIMARY KEY) STRICT;

  -- When a plugin's recorded calls were last cleared. The plugin '' stands for all of them.
  CREATE TABLE clearings (plugin TEXT PRIMARY KEY, time INTEGER NOT NULL) STRICT;

  -- A copy of storage holds only the keys that changed before the next copy was kept. NULL means that the key was absent.
  CREATE TABLE copied_values (
    plugin TEXT NOT NULL, generation INTEGER NOT NULL, key TEXT NOT NULL, value TEXT,
    PRIMARY KEY (plugin, generation, key)
  ) STRICT;

  -- Whole copies become differences, each from the next copy or else from the storage itself (generation NULL).
  CREATE TEMP TABLE whole (plugin TEXT, generation INTEGER, key TEXT, value TEXT);
  INSERT INTO whole SELECT plugin, generation, value ->> 0, value ->> 1 FROM storage_copies, json_each(entries);
  INSERT INTO whole SELECT plugin, NULL, key, value FROM storage;
  CREATE INDEX temp.whole_by_key ON whole (plugin, generation, key);
  WITH steps AS (
    SELECT plugin, generation, lead(generation) OVER (PARTITION BY plugin ORDER BY generation) AS next
    FROM storage_copies)
  INSERT INTO copied_values
    SELECT s.plugin, s.generation, old.key, old.value
    FROM steps s JOIN whole old ON old.plugin = s.plugin AND old.generation = s.generation
    WHERE old.value IS NOT (SELECT value FROM whole WHERE plugin = s.plugin AND generation IS s.next AND key = old.key)
    UNION ALL
    SELECT s.plugin, s.generation, new.key, NULL
    FROM steps s JOIN whole new ON new.plugin = s.plugin AND new.generation IS s.next
    WHERE NOT EXISTS (SELECT 1 FROM whole WHERE plugin = s.plugin AND generation = s.generation AND key = new.key);
  DROP TABLE whole;
  ALTER TABLE storage_copies DROP COLUMN entries;

  -- Before a key first changes, the plugin's newest copy takes its value. Inserting into this view does that.
  CREATE VIEW about_to_change (plugin, key) AS SELECT NULL, NULL WHERE 0;
  CREATE TRIGGER copy_value INSTEAD OF INSERT ON about_to_change BEGIN
    INSERT INTO copied_values
      SELECT new.plugin, newest, new.key, (SELECT value FROM storage WHERE plugin = new.plugin AND key = new.key)
      FROM (SELECT max(generation) AS newest FROM storage_copies WHERE plugin = new.plugin)
      WHERE newest IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM copied_values WHERE plugin = new.plugin AND generation = newest AND key = new.key);
  END;
  CREATE TRIGGER copy_before_insert BEFORE INSERT ON storage
    WHEN new.value IS NOT (SELECT value FROM storage WHERE plugin = new.plugin AND key = new.key)
    BEGIN INSERT INTO about_to_change VALUES (new.plugin, new.key); END;
  CREATE TRIGGER copy_before_update BEFORE UPDATE ON storage WHEN new.value IS NOT old.value
    BEGIN INSERT INTO about_to_change VALUES (old.plugin, old.key); END;
  CREATE TRIGGER copy_before_delete BEFORE DELETE ON storage
    BEGIN INSERT INTO about_to_change VALUES (old.plugin, old.key); END;
  `,
  `
  -- "suspended" was a sentence, and its wording told the cause. It becomes { cause, reason, savedCopy? }, or, where
  -- format 1 used it for a plugin that a person had disabled, the flag "disabled". A damaged slot is left as it is.
  WITH old AS MATERIALIZED (
    SELECT plugin, slot ->> 'suspended' AS reason, slot ->> 'savedCopy' AS copy FROM slots
    WHERE iif(json_valid(slot), json_type(slot, '$.suspended'), NULL) = 'text')
  UPDATE slots SET slot = json_patch(json_remove(slot, '$.suspended', '$.savedCopy'), CASE
    WHEN reason = 'A person disabled it. \`rho enable\` turns it on again.' THEN json_object('disabled', json('true'))
    ELSE json_object('suspended', json_object('reason', reason, 'savedCopy', copy, 'cause', CASE
      WHEN copy IS NOT NULL THEN 'storage'
      WHEN reason GLOB 'It doesn''t work under this version of rho.*' THEN 'incompatible'
      WHEN reason GLOB 'rho''s record of it was damaged.*' THEN 'damaged'
      ELSE 'crashes' END)) END)
  FROM old WHERE slots.plugin = old.plugin;
  `,
  `
  -- "files" is the JSON index of the files that a build reads as it runs, if it has any. Builds share their chunks.
  ALTER TABLE build_files ADD COLUMN files TEXT;
  CREATE TABLE chunks (hash TEXT PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
  CREATE TABLE build_chunks (id TEXT NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (id, hash)) STRICT, WITHOUT ROWID;
  `,
  `
  -- A replay now has a verdict for each call. Those of waiting proposals are run again from their records.
  DELETE FROM replays;

  -- A large record keeps its large fields by content. "groups" is then JSON: for each field, the ids of its groups.
  ${CONTENTS_TABLE}
  ALTER TABLE records ADD COLUMN groups TEXT;
  ALTER TABLE records ADD COLUMN kind TEXT NOT NULL DEFAULT 'success';
  UPDATE records SET kind = iif(crashed, 'crash', 'failure')
    WHERE crashed OR iif(json_valid(record), record ->> '$.result.ok', NULL) = 0;
  DROP INDEX records_by_plugin;
  ALTER TABLE records DROP COLUMN crashed;
  CREATE INDEX records_by_plugin ON records (plugin, tool, kind, input_hash, bytes);
  -- The groups that are stored, by a digest that is quick to take of replies in memory.
  CREATE TABLE known_groups (digest TEXT PRIMARY KEY, id TEXT NOT NULL) STRICT, WITHOUT ROWID;
  -- How much was added to "contents" since what no record needs was last deleted.
  ALTER TABLE head ADD COLUMN unswept_bytes INTEGER NOT NULL DEFAULT 0;
  UPDATE usage SET usage = json_remove(usage, '$.unrecorded') WHERE json_valid(usage);
  `,
];
