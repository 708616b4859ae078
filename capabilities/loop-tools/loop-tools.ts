import type { Artifacts } from "../../agent/context/artifacts.ts";
import { findCaller, requireCaller, type Task } from "../../agent/loop/callers.ts";
import { MAX_RESULT_CHARS } from "../../agent/loop/results.ts";
import { formatTodos, openTodos, TODO_STATUSES, type Todo } from "../../agent/loop/todos.ts";
import { CALL_TOOL, SEARCH_TOOL } from "../../agent/loop/toolbox.ts";
import { RhoError, toError } from "../../base/errors.ts";
import { type BuiltInTool, builtInTool } from "../../kernel/built-in-tools.ts";
import type { Capability } from "../../kernel/capability.ts";
import { pageOf } from "./page.ts";

/** Longer than the longest call that a sub-agent can make. */
const TASK_TIMEOUT_MS = 2 * 3_600_000;

const text = (description: string, more?: object): object => ({ type: "string", description, ...more });
const object = (properties: Record<string, object>, ...required: string[]): object => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});

const task: BuiltInTool<Omit<Task, "description"> & { description?: string }> = {
  name: "task",
  description:
    "Gives a job to a sub-agent, and returns its report. It starts with nothing but your prompt, and what it reads " +
    "stays out of your context: use it for wide searches and self-contained work. Several in one reply run at once, " +
    "so don't let two change the same file.",
  parameters: object(
    {
      prompt: text("The whole job, with all it needs to know and what to report", { minLength: 1 }),
      description: text("A few words that the user sees", { maxLength: 200 }),
      tools: { type: "array", items: { type: "string" }, description: "Only these of your tools, if not all" },
    },
    "prompt",
  ),
  timeoutMs: TASK_TIMEOUT_MS,
  async run(input, call) {
    const description = input.description || input.prompt.trim().replace(/\s+/g, " ").slice(0, 80).toWellFormed();
    const result = await requireCaller(call, "task").delegate({ ...input, description }, call);
    if (!result.ok) throw toError(result.error);
    return result.output || "The sub-agent ended without a report.";
  },
};

const todo: BuiltInTool<{ items?: Todo[] }> = {
  name: "todo",
  description:
    "Keeps your plan for work of several steps. `items` replaces the whole list; without it, you get the list. " +
    "Mark each step done as you finish it: you are reminded of open ones before you stop.",
  parameters: object({
    items: {
      type: "array",
      maxItems: 100,
      items: object(
        {
          text: { type: "string", minLength: 1, maxLength: 500 },
          status: { type: "string", enum: TODO_STATUSES, default: "pending" },
        },
        "text",
      ),
    },
  }),
  run({ items }, call) {
    const { history } = requireCaller(call, "todo");
    if (items) history.todos = items;
    const { todos } = history;
    return todos.length > 0
      ? `${openTodos(todos).length} of ${todos.length} open\n${formatTodos(todos)}`
      : "The list is empty.";
  },
};

const readArtifact = (
  artifacts: Artifacts,
): BuiltInTool<{ id: string; offset: number; limit?: number; find?: string }> => ({
  name: "read_artifact",
  description: "Reads on in a result that was shortened. That result gives the id. Places are counted in characters.",
  parameters: object(
    {
      id: text("The artifact's id"),
      offset: { type: "integer", minimum: 0, default: 0, description: "Where to start" },
      limit: { type: "integer", minimum: 1, description: "How much to read, if less than a page" },
      find: text("Starts at the next line that holds exactly this text", { minLength: 1 }),
    },
    "id",
  ),
  run: async ({ id, ...wanted }, call) =>
    pageOf(await artifacts.read(id), wanted, findCaller(call)?.maxResultChars ?? MAX_RESULT_CHARS),
});

const search: BuiltInTool<{ query: string }> = {
  name: SEARCH_TOOL,
  description:
    "You have more tools than are shown. This finds them by name and description, and gives their schemas. " +
    `Search before you do a job another way, or write a plugin for it. Call what you find with ${CALL_TOOL}.`,
  parameters: object(
    { query: text("A few words or a tool's name. An empty one lists the names.", { maxLength: 500 }) },
    "query",
  ),
  run: ({ query }, call) => requireCaller(call, SEARCH_TOOL).searchTools(query),
};

/** The loop calls the tool that it names instead, so this is reached only by mistake. */
const callFound: BuiltInTool<unknown> = {
  name: CALL_TOOL,
  description: `Calls a tool that ${SEARCH_TOOL} found.`,
  parameters: object(
    { name: text("The tool's name"), input: { type: "object", additionalProperties: true, description: "Its input" } },
    "name",
  ),
  run(_, call) {
    requireCaller(call, CALL_TOOL);
    throw new RhoError("invalid_input", {
      problem: `${CALL_TOOL} can't call itself.`,
      remedy: "Name the tool you found.",
    });
  },
};

/** The tools that work on the agent's own conversation. No plugin may call them. */
export const loopTools = (artifacts: Artifacts): Capability => ({
  name: "loop-tools",
  setup(ctx) {
    const tools: BuiltInTool<never>[] = [task, todo, readArtifact(artifacts), search, callFound];
    for (const tool of tools) ctx.tool(builtInTool(tool));
  },
});
