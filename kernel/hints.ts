// What a tool says about itself to the capabilities that list, schedule or watch it. The kernel reads none of it.

/**
 * Which of the project's files a tool can change. A `checkpointed` tool takes a checkpoint itself before it changes
 * one, and a `plugins` tool changes only the plugins folder.
 */
export type Writes = "nothing" | "checkpointed" | "plugins" | "anything";

export interface ToolHints {
  /** Short for `writes: "nothing"`. */
  readOnly?: boolean;
  writes?: Writes;
  /** Whether the tool runs other programs, which can create and print any file. If absent, rho doesn't know. */
  runsPrograms?: boolean;
  /** The tool can reach something outside the project. */
  openWorld?: boolean;
  /** The agent's loop runs the tool alone: after the earlier calls of a reply, and before the later ones. */
  exclusive?: boolean;
  /** How long the agent's loop lets the tool run, if that is not the default. */
  timeoutMs?: number;
  /** The tool's output may have the shape `Pictured`. Without this hint, such an output is sent as plain JSON. */
  pictures?: boolean;
  /** When there are many such tools, the model gets `tool_search` instead of their schemas. */
  searchable?: boolean;
  /** The tool works on the conversation that calls it, so it is of no use to any other caller. */
  conversational?: boolean;
}

/** A tool that doesn't say what it changes is assumed to change anything. */
export const whatItWrites = ({ writes, readOnly }: ToolHints = {}): Writes =>
  writes ?? (readOnly ? "nothing" : "anything");

/** An output with pictures for the model. `data` is base64. */
export interface Pictured {
  text: string;
  pictures: { mimeType: string; data: string }[];
}
