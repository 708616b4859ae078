import * as Type from "typebox/type";
import type { Artifacts } from "../../agent/context/artifacts.ts";
import { findCaller, requireCaller } from "../../agent/loop/callers.ts";
import { MAX_RESULT_CHARS } from "../../agent/loop/results.ts";
import { formatTodos, openTodos, TODO_STATUSES } from "../../agent/loop/todos.ts";
import { CALL_TOOL, SEARCH_TOOL } from "../../agent/loop/toolbox.ts";
import { invalidInput, toError } from "../../base/errors.ts";
import { strictObject, withDefault } from "../../base/schema.ts";
import type { Capability, Tool } from "../../kernel/capability.ts";
import { builtInTool } from "../built-in-tool.ts";

/** Longer than the longest call that a sub-agent can make. */
const TASK_TIMEOUT_MS = 2 * 3_600_000;

const task = builtInTool({
  name: "task",
  description:
    "Gives a job to a sub-agent, and returns its report. It starts with nothing but your prompt, and what it reads " +
    "stays out of your context: use it for wide searches and self-contained work. Several in one reply run at once, " +
    "so don't let two change the same file.",
  parameters: strictObject({
    prompt: Type.String({ description: "The whole job, with all it needs to know and what to report", minLength: 1 }),
    description: Type.Optional(Type.String({ description: "A few words that the user sees", maxLength: 200 })),
    tools: Type.Optional(Type.Array(Type.String(), { description: "Only these of your tools, if not all" })),
  }),
  timeoutMs: TASK_TIMEOUT_MS,
  async run(input, call) {
    const description = input.description || input.prompt.trim().replace(/\s+/g, " ").slice(0, 80).toWellFormed();
    const result = await requireCaller(call, "task").delegate({ ...input, description }, call);
    if (!result.ok) throw toError(result.error);
    return result.output || "The sub-agent ended without a report.";
  },
});

const TodoItem = strictObject({
  text: Type.String({ minLength: 1, maxLength: 500 }),
  status: withDefault(Type.Enum(TODO_STATUSES, { type: "string" }), "pending"),
});

const todo = builtInTool({
  name: "todo",
  description:
    "Keeps your plan for work of several steps. `items` replaces the whole list; without it, you get the list. " +
    "Mark each step done as you finish it: you are reminded of open ones before you stop.",
  parameters: strictObject({ items: Type.Optional(Type.Array(TodoItem, { maxItems: 100 })) }),
  run({ items }, call) {
    const { history } = requireCaller(call, "todo");
    if (items) history.todos = items;
    const { todos } = history;
    if (todos.length === 0) return "The list is empty.";
    return `${openTodos(todos).length} of ${todos.length} open\n${formatTodos(todos)}`;
  },
});

/** Room for a page's footer, so that the loop never has to shorten the page itself. */
const FOOTER_CHARS = 120;
/** With `find`, a page begins at the matching line's start, but at most this far before the match. */
const LEAD_CHARS = 200;

type PageInput = Type.Static<typeof PageInput>;
const PageInput = strictObject({
  id: Type.String({ description: "The artifact's id" }),
  offset: withDefault(Type.Integer({ minimum: 0, description: "Where to start" }), 0),
  limit: Type.Optional(Type.Integer({ minimum: 1, description: "How much to read, if less than a page" })),
  find: Type.Optional(
    Type.String({ description: "Starts at the next line that holds exactly this text", minLength: 1 }),
  ),
});

const splitsPair = (text: string, place: number): boolean => (text.codePointAt(place - 1) ?? 0) > 0xffff;

/** Returns a part of `text`, with a footer that gives the next offset. Consecutive pages add up to the whole. */
function readPage(text: string, input: PageInput, maxChars: number): string {
  const { offset, limit = maxChars, find } = input;
  if (offset >= text.length) throw invalidInput(`The artifact ends at ${text.length}.`, "Give a smaller offset.");
  let start = offset;
  if (find !== undefined) {
    const found = text.indexOf(find, offset);
    if (found < 0) return `[That text is not in characters ${offset} to ${text.length}.]`;
    start = Math.max(offset, text.lastIndexOf("\n", found - 1) + 1, found - LEAD_CHARS);
  }
  if (splitsPair(text, start)) start--;
  let end = Math.min(text.length, start + Math.min(limit, maxChars - FOOTER_CHARS));
  if (splitsPair(text, end)) end++;
  const next = end < text.length ? `The next offset is ${end}.` : "That is the end.";
  return `${text.slice(start, end)}\n[Characters ${start} to ${end} of ${text.length}. ${next}]`;
}

const readArtifact = (artifacts: Artifacts): Tool<never> =>
  builtInTool({
    name: "read_artifact",
    description: "Reads on in a result that was shortened. That result gives the id. Places are counted in characters.",
    parameters: PageInput,
    run: async (input, call) =>
      readPage(await artifacts.read(input.id), input, findCaller(call)?.maxResultChars ?? MAX_RESULT_CHARS),
  });

const search = builtInTool({
  name: SEARCH_TOOL,
  description:
    "You have more tools than are shown. This finds them by name and description, and gives their schemas. " +
    `Search before you do a job another way, or write a plugin for it. Call what you find with ${CALL_TOOL}.`,
  parameters: strictObject({
    query: Type.String({ description: "A few words or a tool's name. An empty one lists the names.", maxLength: 500 }),
  }),
  run: ({ query }, call) => requireCaller(call, SEARCH_TOOL).searchTools(query),
});

/** `Toolbox.resolve` unwraps calls of this tool, so `run` is reached only by misuse, such as when it names itself. */
const callFound = builtInTool({
  name: CALL_TOOL,
  description: `Calls a tool that ${SEARCH_TOOL} found.`,
  parameters: strictObject({
    name: Type.String({ description: "The tool's name" }),
    input: Type.Optional(Type.Unsafe({ type: "object", additionalProperties: true, description: "Its input" })),
  }),
  run(_, call) {
    requireCaller(call, CALL_TOOL);
    throw invalidInput(`${CALL_TOOL} can't call itself.`, "Name the tool you found.");
  },
});

/** The tools that work on the agent's own conversation. No plugin may call them. */
export const loopTools = (artifacts: Artifacts): Capability => ({
  name: "loop-tools",
  setup(ctx) {
    for (const tool of [task, todo, readArtifact(artifacts), search, callFound]) ctx.tool(tool);
  },
});
