// What the host asks of a database process, besides passing on a guest's requests. A guest can send none of these.

/** A file of the project's, as the host found it when it checked the permissions. */
export interface ProjectFile {
  path: string;
  inode: string;
}

/** How a connection reaches its database. */
export type Access =
  /** Reads the project's file, and changes nothing on the disk. */
  | { mode: "read"; file: ProjectFile; onWrite?: "reopen" | { denied: string } }
  /** Reads and writes the project's file, as any other program would. */
  | { mode: "inPlace"; file: ProjectFile }
  /** Uses a private copy in the process's scratch folder. */
  | { mode: "copy"; name: string; onWrite?: "reopen" | { denied: string } };

/** Each `name` and `to` is a file in the scratch folder. */
export type Command =
  | { do: "open"; connection: number; access: Access; options: string }
  /** Makes a private copy of the project's file. */
  | { do: "copy"; file: ProjectFile; to: string }
  /**
   * Writes what has been committed to a private copy to one file, if that has changed. Replies with whether it had.
   * With `isLast`, the copy is of no more use.
   */
  | { do: "export"; name: string; to: string; isLast: boolean }
  /** Writes one of a connection's databases to one file. */
  | { do: "backup"; connection: number; source: string; to: string }
  /** Opens and closes the project's file. If no other program has it open, SQLite then removes its side files. */
  | { do: "tidy"; file: ProjectFile }
  /** From now on, takes requests straight from the worker, until the worker says to stop. */
  | { do: "listenToWorker" }
  /** Replies with the numbers of the open connections. */
  | { do: "list" }
  | { do: "closeAll" };

export const SIDE_FILES: readonly string[] = ["-wal", "-shm", "-journal"];

/** The descriptor of a worker's line to its database processes, in the worker and in such a process. */
export const LINE_FD = { worker: 5, database: 1 } as const;
