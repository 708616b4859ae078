// A SQLite database is up to four files. An undo must restore them together, and not while a program has them open.

import type { Version } from "./versions.ts";

/** Returns the name of a database's main file, given the name of any of its files. */
export const toMainFile = (name: string): string => name.replace(/-(wal|shm|journal)$/, "");

export const databaseFiles = (name: string): string[] =>
  ["", "-wal", "-shm", "-journal"].map((suffix) => toMainFile(name) + suffix);

export const isDatabase = (version: Version | undefined): boolean =>
  version?.kind === "file" && version.isDatabase === true;
