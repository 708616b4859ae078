import { isObject } from "../../../base/json.ts";
import { PEOPLE, times } from "../random.ts";
import { call, type Edit, type MockReply, type MockRequest, readPlugin, SECRET, type Subject } from "../subject.ts";

type Task = { id: number; state: string; hours: number } & Record<string, unknown>;

const LATENCY_MS = 50;

function respond(tasks: Task[], { method, url, headers, body }: MockRequest): MockReply {
  if (headers["x-api-key"] !== SECRET) return { status: 401, body: { error: "Bad key" } };
  if (method !== "GET" && !headers["content-type"]?.startsWith("application/json")) return { status: 415, body: {} };
  const fields = isObject(body) ? body : {};
  const task = tasks.find(({ id }) => id === Number(url.pathname.split("/")[3]));
  const route = `${method} ${task ? url.pathname.replace(/\/\d+/, "/ID") : url.pathname}`;
  switch (route) {
    case "GET /v1/tasks": {
      const [page, size] = [Number(url.searchParams.get("page") ?? 1), Number(url.searchParams.get("size") ?? 20)];
      const found = tasks.filter(({ state }) => state === (url.searchParams.get("state") ?? state));
      return { body: { items: found.slice((page - 1) * size, page * size), more: found.length > page * size } };
    }
    case "POST /v1/tasks":
      tasks.push({ id: tasks.length + 1, state: "open", hours: 0, points: 0, assignee: null, ...fields });
      return { status: 201, body: tasks.at(-1) };
    case "GET /v1/tasks/ID":
      return { body: task };
    case "GET /v1/tasks/ID/time":
      return { body: { hours: task?.hours }, delayMs: LATENCY_MS };
    case "PATCH /v1/tasks/ID":
      return { body: Object.assign(task as Task, fields) };
    case "POST /v1/tasks/ID/comments":
      return { status: 201, body: fields };
    default:
      return { status: 404, body: { error: "Not found" } };
  }
}

const KEY = '{ "x-api-key": call.secret("TRACKER_KEY") }';
const FIELDS = '{ title: title.trim(), points, urgent: points >= 5, source: "agent" }';
const HOURS = "await Promise.all(ids.map((id) => getHours(call, id)))";
const reorderedQuery: Edit = [
  ["{ state, page: String(page), size: String(PAGE_SIZE) }", "{ size: String(PAGE_SIZE), page: String(page), state }"],
];

export const tracker: Subject = {
  name: "tracker",
  effect: "HTTP",
  sources: readPlugin("tracker"),
  server: { host: "tracker.example", secret: "TRACKER_KEY" },
  createWorkload(random) {
    const tasks = times(random.integer(20, 26), (index) => ({
      id: index + 1,
      title: random.words(3),
      state: index % 4 === 3 ? "closed" : "open",
      points: random.integer(1, 8),
      hours: random.integer(1, 30),
      assignee: random.pick([...PEOPLE, null]),
    }));
    return {
      setUp: [],
      use: [
        call("task_list"),
        call("task_create", { title: ` ${random.words(2)} `, points: 5 }),
        call("task_create", { title: random.words(3) }),
        call("task_close", { id: 1, comment: random.words(4) }),
        call("task_close", { id: 2 }),
        call("task_close", { id: 4, comment: "Again" }),
        call("task_close", { id: 999 }),
        () =>
          void tasks.push({ id: 90, title: "From a colleague", state: "open", points: 2, hours: 1, assignee: "Bo" }),
        call("task_list"),
        call("task_list", { state: "closed" }),
        call("task_hours", { ids: random.shuffle(times(18, (index) => index + 1)) }),
        call("task_hours", { ids: [] }),
      ],
      afterwards: [() => void tasks.splice(0, 3)],
      respond: (request) => respond(tasks, request),
    };
  },
  rewrites: {
    "reordered-query": reorderedQuery,
    "added-header": [[KEY, '{ "x-api-key": call.secret("TRACKER_KEY"), "x-client": "tracker-plugin" }']],
    "request-id-header": [[KEY, '{ "x-api-key": call.secret("TRACKER_KEY"), "x-request-id": crypto.randomUUID() }']],
    "reordered-body": [[FIELDS, '{ source: "agent", urgent: points >= 5, points, title: title.trim() }']],
    "indented-body": [["JSON.stringify(body)", "JSON.stringify(body, null, 2)"]],
    "request-object": [
      [
        "fetch(API + path, { method, headers, body: body && JSON.stringify(body) })",
        "fetch(new Request(new URL(API + path), { method, headers: new Headers(headers), body: body && JSON.stringify(body), signal: AbortSignal.timeout(8000) }))",
      ],
    ],
    "reversed-requests": [["ids.map((id)", "ids.toReversed().map((id)"]],
    "larger-pages": [["PAGE_SIZE = 10", "PAGE_SIZE = 50"]],
    "gained-field": [["return { id };", "return { id, title: fields.title };"]],
  },
  breaks: {
    "no-key": [[KEY, "{}"]],
    "no-key-on-writes": [[KEY, `body ? {} : ${KEY}`]],
    "no-content-type": [['if (body) headers["content-type"] = "application/json";', ""]],
    "changed-body": [["points >= 5", "points > 5"]],
    "posts-twice": [["return { id };", 'await send(call, "POST", "/tasks", fields);\nreturn { id };']],
    "drops-comment": [["if (comment) await", "if (comment === null) await"]],
    "put-for-patch": [['"PATCH"', '"PUT"']],
    "reordered-query-and-one-page": [...reorderedQuery, ["page <= 5", "page <= 1"]],
    "stale-cache": [
      [
        "const tasks = await listTasks(call, state);",
        "const tasks = (await call.storage.get<Task[]>(state)) ?? (await listTasks(call, state));\nawait call.storage.set(state, tasks);",
      ],
    ],
    "slow-sequential-requests": [
      [
        `const hours = ${HOURS};`,
        "const hours: number[] = [];\nfor (const id of ids) hours.push(await getHours(call, id));",
      ],
    ],
    "slow-pause-between-pages": [
      ["if (!more) break;", "if (!more) break;\nawait new Promise((resolve) => setTimeout(resolve, 600));"],
    ],
  },
  breaksAfter: { "header-then-untrimmed-title": ["added-header", [["title.trim()", "title"]]] },
};
