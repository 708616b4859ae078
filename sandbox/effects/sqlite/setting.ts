// What differs between a live call, a trial and an example, as far as databases go.
import type { Overlay } from "../files/overlay.ts";
import type { FileEffect } from "../files/requests.ts";
import type { Bounds, FilePermissions, FileRules } from "../files/rules.ts";
import type { EffectContext, EffectReply, Plugin } from "../handler.ts";

export type FileWork = (perform: (effect: FileEffect) => Promise<EffectReply>) => Promise<void>;

/** Fits one run's use of the project's databases into its transaction. Paths are real. */
export interface LiveDatabases {
  /** Call this before reading a database that the run could write. */
  beforeRead(real: string, context: EffectContext): Promise<void>;
  /** Waits until no other call is using the database. Returns false if another program is known to be writing to it. */
  lock(real: string, context: EffectContext): Promise<boolean>;
  /** The run can then no longer restart. Its checkpoint lasts until `isClosed` resolves. */
  beforeWriteInPlace(real: string, isClosed: Promise<unknown>, context: EffectContext): Promise<void>;
  /** Call this if something else has written to a database that the run has changed a copy of. */
  failAsStale(real: string): never;
  /** Disposes of the resource when the run has committed or failed. */
  use(resource: AsyncDisposable): void;
}

export interface Setting {
  plugin: Plugin<FilePermissions>;
  bounds: Bounds;
  /** In a trial or an example, these note each use of a permission. */
  rules: FileRules;
  /** The call's own changes to files. */
  overlay: Overlay;
  /** Performs file effects as one step, so that no part of a database reaches the disk without the rest. */
  useFiles(work: FileWork, context: EffectContext): Promise<void>;
  /** Absent where every write is thrown away. */
  live?: LiveDatabases;
}
