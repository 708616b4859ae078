import type { Readable } from "node:stream";
import type { Exit } from "../../confine/job.ts";
import type { Payload } from "../../protocol.ts";

export interface Command {
  /** A program's name or path. With `isShellLine`, a whole line for the shell. */
  program: string;
  args: string[];
  isShellLine?: boolean;
  cwd?: string;
  /** Variables to set on top of those that every program gets. */
  env?: Record<string, string>;
  stdin?: Payload;
}

export type OutputStream = "stdout" | "stderr";

export type CommandResult = Exit & Record<OutputStream, string>;

/** A command, with the plugin's ends of its pipes. Each mode's handler takes one, and resolves when the program ends. */
export interface Invocation extends Command {
  /** The names of the programs that it runs. */
  names: string[];
  /** Takes the place of `stdin` if the plugin writes while the program runs. */
  input?: Readable;
  /** If it returns a promise, the stream waits for that. A rejection means that the plugin has stopped reading. */
  onOutput(stream: OutputStream, chunk: Buffer): Promise<void> | undefined;
  /** Called once the program runs, with the way to send it a signal. */
  onStart(kill: (signal: NodeJS.Signals) => void): void;
  /** Whether the plugin has signalled the program, stopped reading, or written to it after reading from it. */
  wasSteered(): boolean;
}
