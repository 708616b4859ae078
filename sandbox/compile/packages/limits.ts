import { MB } from "../../../base/bytes.ts";
import { type CompileError, compileError } from "../problem.ts";

/** Bounds on one plugin's packages, their own dependencies included. docs/reference/limits.md lists the same ones. */
export const MAX_PACKAGES = {
  count: 500,
  /** The limit for one response from the registry, and also for all the tarballs together. */
  downloadBytes: 128 * MB,
  unpackedBytes: 256 * MB,
  files: 100_000,
  requestMs: 120_000,
} as const;

export const overLimit = (limit: string): CompileError =>
  compileError("too_large", `The plugin's packages are over the limit of ${limit}. Use smaller ones.`);
