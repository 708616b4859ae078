import type { Payload } from "../../protocol.ts";

export interface Command {
  program: string;
  args: string[];
  cwd?: string;
  stdin?: Payload;
}

export type CommandResult = { code: number; stdout: string; stderr: string };
