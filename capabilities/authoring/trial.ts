import { RhoError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Generations } from "../../generations/generations.ts";
import { agentMayRead, type Reach } from "../../generations/trial/reach.ts";
import type { BuiltInTool } from "../../kernel/built-in-tools.ts";
import { MAX } from "../../sandbox/limits.ts";

interface Input {
  tool?: string;
  input?: Json;
  plugin?: string;
}

/** `reach` is what the agent may read. Its trials get no further, or writing a plugin would be a way around that. */
export const trialTool = (trials: Generations["trials"], reach: Reach = agentMayRead): BuiltInTool<Input> => ({
  name: "plugin_try",
  description:
    "Runs a tool as it is in the plugins folder now, with no approval, on the project's real files. Its writes are " +
    "only shown, as diffs. It has no files of keys, network, secrets, programs or other tools, and its storage is " +
    "empty. Without a tool, it runs the examples. Both give console output and the smallest permissions that would do.",
  parameters: {
    type: "object",
    properties: {
      tool: { type: "string", description: "The tool to run" },
      input: { type: "object", description: "The tool's input" },
      plugin: { type: "string", description: "Without a tool: the plugin whose examples to run, if not all" },
    },
    additionalProperties: false,
  },
  // The plugin's own time limit comes first.
  timeoutMs: MAX.timeoutMs,
  async run({ tool, input, plugin }, { signal }) {
    if (tool !== undefined) {
      return trials.tryTool(tool, input ?? {}, { by: "agent", reach, signal });
    }
    if (input !== undefined) {
      throw new RhoError("invalid_input", { problem: 'An "input" is for a tool.', remedy: 'Name it in "tool".' });
    }
    return trials.testPlugins(plugin, { by: "agent", signal });
  },
});
