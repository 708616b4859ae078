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
];
