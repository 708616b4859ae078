// The routes of the console's API: each one's input schema, and the service call that handles it.
import * as Type from "typebox/type";
import { type AuditQuery, openAuditLog } from "../../app/project/audit-log.ts";
import { listProjectSessions } from "../../app/project/sessions.ts";
import type { Service } from "../../app/service/service.ts";
import type { AuditFilter, Done, Routes } from "./api.ts";
import type { LiveState } from "./live.ts";

/** The schema of each field of a route's input. The compiler checks that an optional field has an optional schema. */
export type Fields<Input> = {
  [Name in keyof Required<Input>]: undefined extends Input[Name] ? Type.TOptional : Type.TSchema;
};

export interface Route<Input = object, Output = unknown> {
  fields: Fields<Input>;
  /** `signal` aborts when the client disconnects. */
  handle(input: Input, signal: AbortSignal): Output | Promise<Output>;
}

const route = <Input, Output>(
  fields: NoInfer<Fields<Input>>,
  handle: NoInfer<Route<Input, Output>["handle"]>,
): Route<Input, Output> => ({ fields, handle });

const optional = Type.Optional;
const text = Type.String();
const flag = Type.Boolean();
const names = Type.Array(text);
const integer = (minimum = 0, maximum: number = Number.MAX_SAFE_INTEGER): Type.TInteger =>
  Type.Integer({ minimum, maximum });

export const AUDIT_FILTER: Fields<AuditFilter> = {
  type: optional(text),
  tool: optional(text),
  failed: optional(flag),
  since: optional(integer()),
  last: optional(integer(0, 5000)),
};

export const toAuditQuery = ({ type, tool, last = 200, ...rest }: AuditFilter): AuditQuery => ({
  ...rest,
  last,
  types: type?.split(/[\s,]+/).filter(Boolean),
  tool: tool || undefined,
});

const ROLLBACK_TARGET = { generation: optional(integer()), storage: optional(flag), only: optional(text) };
const UNDO_TARGET = { checkpoint: optional(integer()), only: optional(text), overwrite: optional(flag) };

/** Wraps `only` in a list. The service takes several names, but a route takes one, because a query has no lists. */
function toOnlyList<Target extends { only?: string }>(target: Target): Omit<Target, "only"> & { only?: string[] } {
  const { only, ...rest } = target;
  return only === undefined ? rest : { ...rest, only: [only] };
}

/** For a route that returns nothing, the server sends `{ ok: true }`. */
type Handlers = {
  [Name in keyof Routes]: Route<Routes[Name][0], Done extends Routes[Name][1] ? void : Routes[Name][1]>;
};

export function createRoutes(service: Service, live: LiveState): Handlers {
  const { project, proposals, generations, plugins, tools, screens, checkpoints, models } = service;
  const { chat } = live;
  const audit = openAuditLog(project);
  return {
    "GET /api/status": route({}, () => live.status()),
    "POST /api/propose": route({ retry: optional(flag), note: optional(text) }, (input, signal) =>
      proposals.propose({ ...input, signal }),
    ),
    "GET /api/review": route({}, () => proposals.review()),
    "GET /api/review/input": route({ id: integer() }, ({ id }) => proposals.recordedInput(id)),
    "POST /api/approve": route(
      { digest: text, only: optional(names), troubles: optional(Type.Record(text, integer())) },
      (choice) => proposals.approve({ ...choice, place: "the console" }),
    ),
    "POST /api/reject": route({ digest: text, only: optional(names), reason: optional(text) }, (choice) =>
      proposals.reject(choice),
    ),

    "GET /api/generations": route({}, () => generations.list()),
    "GET /api/diff": route({ from: integer(), to: integer() }, ({ from, to }) => generations.diff(from, to)),
    "GET /api/rollback": route(ROLLBACK_TARGET, (target) => generations.planRollback(toOnlyList(target))),
    "POST /api/rollback": route({ ...ROLLBACK_TARGET, from: integer() }, (target) =>
      generations.rollback(toOnlyList(target)),
    ),
    "POST /api/safe-mode": route({ on: flag }, ({ on }) => generations.setSafeMode(on)),

    "GET /api/checkpoints": route({}, () => checkpoints.list()),
    "GET /api/undo": route(UNDO_TARGET, (target) => checkpoints.planUndo(toOnlyList(target))),
    "POST /api/undo": route({ ...UNDO_TARGET, checkpoint: integer(), digest: text }, (target) =>
      chat.whileUndoing(() => checkpoints.undo(toOnlyList(target))),
    ),

    "GET /api/plugin": route({ name: text }, ({ name }) => plugins.show(name)),
    "GET /api/activity": route({ plugin: text, hours: optional(integer(1, 24 * 90)) }, ({ plugin, hours = 24 }) =>
      plugins.activity(plugin, hours),
    ),
    "GET /api/logs": route({ plugin: text }, async ({ plugin }) => ({ lines: (await plugins.logs(plugin)).logs })),
    "POST /api/enable": route({ plugin: text, on: flag }, ({ plugin, on }) => plugins.setEnabled(plugin, on)),
    "GET /api/tools": route({}, () => tools.list()),
    "POST /api/call": route(
      { tool: text, input: optional(Type.Unknown()), from: optional(text) },
      ({ tool, input = {}, from }, signal) => screens.show(tool, input, { from, signal }),
    ),

    "GET /api/audit": route(AUDIT_FILTER, async (filter, signal) => ({
      events: await Array.fromAsync(audit.read({ ...toAuditQuery(filter), signal })),
    })),
    "GET /api/audit/verify": route({}, () => audit.verify()),
    "GET /api/usage": route({ days: optional(integer(1, 3660)) }, ({ days = 30 }) => models.usage(days)),

    "GET /api/chat": route({}, () => live.readChat()),
    "POST /api/prompt": route({ text, wait: optional(flag) }, ({ text, wait = true }) => {
      const done = live.prompt(text, wait);
      return wait ? done : { ok: true, output: null };
    }),
    "POST /api/steer": route({ text, followUp: optional(flag) }, ({ text, followUp }) => ({
      taken: chat.steer({ isFollowUp: followUp, ...chat.commands.parsePrompt(text) }),
      text,
    })),
    "POST /api/unread/clear": route({ ids: names }, ({ ids }) => live.clearUnread(ids)),
    "POST /api/stop": route({}, () => chat.stop()),
    "POST /api/answer": route({ id: text, yes: flag }, ({ id, yes }) => live.questions.answer(id, yes)),
    "POST /api/compact": route({}, () => chat.compact()),
    "GET /api/models": route({}, () => models.list({})),
    "POST /api/model": route({ model: text }, async ({ model }) => ({ model: await chat.useModel(model) })),
    "GET /api/sessions": route({ search: optional(text) }, ({ search = "" }) =>
      listProjectSessions(project, { words: search.split(/\s+/).filter(Boolean), last: 100 }),
    ),
    "POST /api/session": route({ id: optional(text) }, ({ id }) => live.openSession(id)),
  };
}
