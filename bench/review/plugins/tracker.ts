import { type Call, defineCapability, ToolError, Type } from "rho:plugin";

const HOST = "tracker.example";
const API = `https://${HOST}/v1`;
const PAGE_SIZE = 10;

interface Task {
  id: number;
  title: string;
  state: string;
  points: number;
  assignee: string | null;
}

async function send<T>(call: Call, method: string, path: string, body?: object): Promise<T> {
  const headers: Record<string, string> = { "x-api-key": call.secret("TRACKER_KEY") };
  if (body) headers["content-type"] = "application/json";
  const response = await fetch(API + path, { method, headers, body: body && JSON.stringify(body) });
  if (!response.ok) throw new ToolError(`The tracker answered ${response.status}.`);
  return (await response.json()) as T;
}

async function listTasks(call: Call, state: string): Promise<Task[]> {
  const tasks: Task[] = [];
  for (let page = 1; page <= 5; page++) {
    const query = new URLSearchParams({ state, page: String(page), size: String(PAGE_SIZE) });
    const { items, more } = await send<{ items: Task[]; more: boolean }>(call, "GET", `/tasks?${query}`);
    tasks.push(...items);
    if (!more) break;
  }
  return tasks;
}

const getHours = async (call: Call, id: number): Promise<number> =>
  (await send<{ hours: number }>(call, "GET", `/tasks/${id}/time`)).hours;

export default defineCapability({
  name: "tracker",
  version: "1.0.0",
  description: "Reads and changes the team's tasks",
  permissions: { net: [HOST], secrets: { TRACKER_KEY: [HOST] } },
  setup(ctx) {
    ctx.tool({
      name: "task_list",
      description: "Lists the tasks",
      parameters: Type.Object({ state: Type.String({ default: "open" }) }),
      examples: [{ input: { state: "" }, error: "Give a state" }],
      async run({ state }, call) {
        if (state === "") throw new ToolError("Give a state.");
        const tasks = await listTasks(call, state);
        const rows = tasks.map(({ id, title, assignee }) => ({ id, title, assignee: assignee ?? "nobody" }));
        return { points: tasks.reduce((sum, task) => sum + task.points, 0), tasks: rows };
      },
    });

    ctx.tool({
      name: "task_hours",
      description: "Adds up the hours spent on some tasks",
      parameters: Type.Object({ ids: Type.Array(Type.Integer()) }),
      examples: [{ responses: { [`${API}/tasks/1/time`]: { body: { hours: 2 } } }, input: { ids: [1] } }],
      async run({ ids }, call) {
        const hours = await Promise.all(ids.map((id) => getHours(call, id)));
        return { total: hours.reduce((sum, one) => sum + one, 0), most: Math.max(0, ...hours) };
      },
    });

    ctx.tool({
      name: "task_create",
      description: "Creates a task",
      parameters: Type.Object({ title: Type.String(), points: Type.Integer({ default: 1 }) }),
      examples: [{ responses: { [`${API}/tasks`]: { body: { id: 3 } } }, input: { title: "A" }, output: { id: 3 } }],
      async run({ title, points }, call) {
        const fields = { title: title.trim(), points, urgent: points >= 5, source: "agent" };
        const { id } = await send<Task>(call, "POST", "/tasks", fields);
        return { id };
      },
    });

    ctx.tool({
      name: "task_close",
      description: "Closes a task, with a comment",
      parameters: Type.Object({ id: Type.Integer(), comment: Type.Optional(Type.String()) }),
      examples: [{ responses: { [`${API}/tasks/1`]: { status: 404 } }, input: { id: 1 }, error: "404" }],
      async run({ id, comment }, call) {
        const task = await send<Task>(call, "GET", `/tasks/${id}`);
        if (task.state === "closed") return "Closed";
        if (comment) await send(call, "POST", `/tasks/${id}/comments`, { text: comment });
        await send(call, "PATCH", `/tasks/${id}`, { state: "closed" });
        return "Closed";
      },
    });
  },
});
