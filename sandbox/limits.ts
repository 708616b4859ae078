import { KB, MB } from "../base/bytes.ts";

/** What a plugin gets unless it declares `limits`. */
export const DEFAULT_LIMITS: Limits = { timeoutMs: 10_000, memoryMb: 128 };

export interface Limits {
  timeoutMs: number;
  memoryMb: number;
}

/** Every fixed bound of the sandbox. docs/reference/limits.md lists the same ones. */
export const MAX = {
  timeoutMs: 3_600_000,
  memoryMb: 2048,
  /** The time for running a bundle's top level and its `setup`. */
  loadMs: 5000,
  /** The same for a build that holds files, since its packages are compiled as they load. */
  loadWithFilesMs: 20_000,
  /** The memory for loading a plugin with packages in order to read its declaration. */
  firstLoadMb: 1024,

  sourceBytes: 4 * MB,
  sourceFiles: 500,
  /** The files in a plugin's folder that can't be imported, such as .wasm files. */
  dataBytes: 16 * MB,
  bundleBytes: 16 * MB,
  declarationBytes: 4 * MB,

  inputBytes: 8 * MB,
  outputBytes: 8 * MB,
  jsonDepth: 500,
  /** Objects, arrays and fields in one value. */
  jsonParts: 1_000_000,
  errorChars: 8 * KB,
  logBytes: 256 * KB,
  logLineChars: 8 * KB,

  /** The most that one effect carries, and so the largest file that `readFile` returns. */
  fileBytes: 64 * MB,
  /** What one call may write to the project's files, and again to its temporary folder. */
  writtenBytes: 8192 * MB,
  createdEntries: 100_000,
  /** The most files and folders that a folder may hold when a plugin renames it. */
  movedEntries: 5000,
  responseBytes: 64 * MB,
  commandOutputBytes: 16 * MB,
  /** One argument of a program, or a line for the shell. */
  argumentBytes: 127 * KB,
  /** The programs of `spawn` that one call may have running. Further ones wait. */
  streamedPrograms: 8,
  /** A guest sends a longer write to a program in parts. */
  programWriteBytes: MB,
  /** The files that a program may write in its view of the project and its temporary folders. */
  programFiles: 200_000,
  redirects: 20,
  /** The connections that one call may have open at once. */
  sockets: 128,
  /** The unsent bytes that the host holds for one connection. A guest sends a longer write in parts. */
  socketWriteBytes: 256 * KB,
  /** The certificates, keys and other TLS options of one connection. */
  tlsSettingsBytes: 512 * KB,

  storageKeyBytes: KB,
  storageValueBytes: 4 * MB,
  storageBytes: 64 * MB,

  /** Hashes, ciphers and signatures that have taken more than 16 KB, and are not yet finished. */
  cryptoObjects: 10_000,

  hostCalls: 100_000,
  /** The most that one call may send to the host process: request bodies, stored values and arguments together. */
  sentBytes: 256 * MB,
  nesting: 4,
} as const;

/** This many light effects, such as reads of files, count as one of `MAX.hostCalls`. */
export const LIGHT_EFFECTS_PER_EFFECT = 8;

export const PROGRAM_MEMORY_FACTOR = 8;

/** The memory for one of a plugin's programs and its children. A `memoryMb` below the default doesn't lower it. */
export const programMemoryMb = (memoryMb: number): number =>
  PROGRAM_MEMORY_FACTOR * Math.max(memoryMb, DEFAULT_LIMITS.memoryMb);
