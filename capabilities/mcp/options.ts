import type { Ask } from "../../kernel/capability.ts";
import type { Launch } from "./launch.ts";
import type { ServerSettings } from "./settings.ts";

/** One configured server. */
export interface Source {
  name: string;
  settings: ServerSettings;
  /** For a project's server: whether a person has accepted it, or does now. */
  isAccepted?(ask: Ask, signal: AbortSignal): Promise<boolean>;
  /** For a project's server: runs its program confined. */
  launch?: Launch;
}

export interface McpOptions {
  /** The user's come first, and keep their names. */
  sources(): Source[] | Promise<Source[]>;
  /** The only tools that the agent may use, if it is limited to some. */
  wanted?: string[];
  root: string;
  env: NodeJS.ProcessEnv;
  ask: Ask;
}
