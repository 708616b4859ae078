// `call.tool`: a plugin calls another tool.
import { denied } from "../../../base/errors.ts";
import type { Json } from "../../../base/json.ts";
import { dictionary } from "../../../base/schema.ts";
import { BUILT_IN_TOOLS } from "../../../kernel/built-in-tools.ts";
import { type EffectKind, requireListed } from "../kind.ts";
import { LIST, type Permission, parseNames } from "../permission.ts";
import { recordedBy } from "../recorded-by.ts";
import { canonicalJson } from "../recording.ts";
import { type EffectOf, json, text } from "../schema.ts";

export const TOOL_NAME = /^[a-z][a-z0-9_]{0,63}$/;

const OPERATIONS = {
  /** Replies with the tool's output. */
  tool: { fields: { name: text, input: json }, concurrency: 4 },
};

type Given = { tools: Record<string, Json> };
type ToolCall = EffectOf<typeof OPERATIONS>;

const permission: Permission<string[], { value: string; isForeign?: true }> = {
  ...LIST,
  traits: ["delegates"],
  sample: '["word_count"]',
  neededBy: /^call\.tool$/,
  parse: (given, reportProblem) => parseNames(given, reportProblem, TOOL_NAME, "must be a tool's name"),
  describe: ({ value }) => `call the tool ${value}`,
  // The powers of a built-in tool, or of another plugin's, are grants in their own right.
  findRisks: ({ isForeign }) =>
    isForeign
      ? { "sends data out": "no plugin has that tool, so it may reach anything", destroys: "it may change anything" }
      : {},
};

export const tools: EffectKind<typeof OPERATIONS, { tools: string[] }, Given, ToolCall, Json> = {
  operations: OPERATIONS,
  performer: "program",
  permissions: { tools: permission },
  exampleFields: { tools: dictionary({}) },
  guard: (call, handler) => async (effect, context) => {
    requireListed(call, "tools", effect.name, `call ${effect.name}`);
    return { value: await handler(effect, context) };
  },
  live: (run) => (effect, context) => run.callTool(effect.name, effect.input, context),
  example: (run) => async (effect) => run.find("tools", run.given.tools, effect.name),
  trial({ plugin }, ifAllowed) {
    const call = ifAllowed(({ name }) => `call ${name}`);
    return async (effect, context) => {
      if (!plugin.tools?.some(({ name }) => name === effect.name)) return call(effect, context);
      throw denied(`A call may not re-enter "${plugin.name}".`, "Call the function directly instead.");
    };
  },
  ...recordedBy<ToolCall, Json>(
    ({ name, input }) => `call ${name} ${canonicalJson(input)}`,
    ({ name }, { options, fileChanges }) => {
      const writes = BUILT_IN_TOOLS.get(name)?.writes;
      // Another plugin's tool needs no permission to change its storage.
      const changes = !writes ? "maybe" : writes === "nothing" ? "nothing" : "surely";
      return { summary: `call ${name}`, changes, conditions: options.today?.usesFiles(name) ? fileChanges : undefined };
    },
  ),
};
