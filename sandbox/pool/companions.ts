// A worker has no access to files, so its guest's SQL on a file runs in a companion process. The worker counts its
// companions' time and memory as its own, and they die with it. effects/sqlite/processes.ts implements this.
import type { Socket } from "node:net";
import type { End, Region } from "../protocol.ts";
import type { Usage } from "./meter.ts";

export interface Companions {
  /** Whether the worker may be waiting for one of them. */
  readonly isBusy: boolean;
  /** Adds their processor time to the worker's. */
  addUsage(worker: Usage): Usage;
  /** The memory that they have gained since they started. */
  grownMb(): number;
  /** Why the running job must be stopped, if it must. */
  findFault(): End | undefined;
  pauseWithHost(): void;
  /** Resolves once they have ended, and their files are gone. */
  kill(): Promise<unknown>;
}

/** What an effect needs of the call's worker, to start a companion for it. */
export interface WorkerSite {
  /** The far end of a pipe from the worker. The host never reads it: it hands it to each companion. */
  readonly line: Socket;
  /** The path of bubblewrap, if the worker runs inside it. */
  readonly bubblewrap: string | undefined;
  readonly region: Region;
  companions?: Companions;
}
