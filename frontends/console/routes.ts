import { type AuditQuery, openAuditLog } from "../../app/project/audit-log.ts";
import { listProjectSessions } from "../../app/project/sessions.ts";
import type { Service } from "../../app/service/service.ts";
import type { AuditFilter, Done, RollbackAim, Routes, UndoAim } from "./api.ts";
import type { Live } from "./live.ts";

/** Each field's JSON Schema. */
export type Fields<Input> = { [Name in keyof Input]-?: { type?: string } };

export interface Route<Input = object, Output = unknown> {
  fields: Fields<Input>;
  required?: (keyof Input & string)[];
  /** `signal` aborts if whoever asked has gone. */
  answer(input: Input, signal: AbortSignal): Output | Promise<Output>;
}

const text = { type: "string" };
const flag = { type: "boolean" };
const whole = (minimum: number, maximum: number = Number.MAX_SAFE_INTEGER): { type: string } =>
  Object.assign({ type: "integer" }, { minimum, maximum });
const names = Object.assign({ type: "array" }, { items: text });

export const AUDIT_FILTER: Fields<AuditFilter> = {
  type: text,
  tool: text,
  failed: flag,
  since: whole(0),
  last: whole(0, 5000),
};

export const auditQuery = ({ type, tool, last = 200, ...rest }: AuditFilter): AuditQuery => ({
  ...rest,
  last,
  types: type?.split(/[\s,]+/).filter(Boolean),
  tool: tool || undefined,
});

const ROLLBACK_AIM: Fields<RollbackAim> = { generation: whole(0), storage: flag, only: text };
const UNDO_AIM: Fields<UndoAim> = { checkpoint: whole(0), only: text, overwrite: flag };

/** A query has no lists, so a route takes one name where the library takes several. */
const withOnlyAsList = <Aim extends { only?: string }>({
  only,
  ...rest
}: Aim): Omit<Aim, "only"> & { only?: string[] } => (only === undefined ? rest : { ...rest, only: [only] });

/** For a route that returns nothing, the server sends `{ ok: true }`. */
type Handlers = {
  [Name in keyof Routes]: Route<Routes[Name][0], Done extends Routes[Name][1] ? void : Routes[Name][1]>;
};

export function createRoutes(service: Service, live: Live): Handlers {
  const { project, proposals, generations, plugins, tools, screens, checkpoints, models } = service;
  const { chat } = live;
  const audit = openAuditLog(project);
  return {
    "GET /api/status": { fields: {}, answer: () => live.status() },
    "POST /api/propose": {
      fields: { retry: flag, note: text },
      answer: (input, signal) => proposals.propose({ ...input, signal }),
    },
    "GET /api/review": { fields: {}, answer: () => proposals.review() },
    "POST /api/approve": {
      fields: { digest: text, only: names },
      required: ["digest"],
      answer: (choice) => proposals.approve({ ...choice, place: "the console" }),
    },
    "POST /api/reject": {
      fields: { digest: text, reason: text },
      required: ["digest"],
      answer: (choice) => proposals.reject(choice),
    },

    "GET /api/generations": { fields: {}, answer: () => generations.list() },
    "GET /api/diff": {
      fields: { from: whole(0), to: whole(0) },
      required: ["from", "to"],
      answer: ({ from, to }) => generations.diff(from, to),
    },
    "GET /api/rollback": { fields: ROLLBACK_AIM, answer: (aim) => generations.planRollback(withOnlyAsList(aim)) },
    "POST /api/rollback": {
      fields: { ...ROLLBACK_AIM, from: whole(0) },
      required: ["from"],
      answer: (aim) => generations.rollback(withOnlyAsList(aim)),
    },
    "POST /api/safe-mode": { fields: { on: flag }, required: ["on"], answer: ({ on }) => generations.setSafeMode(on) },

    "GET /api/checkpoints": { fields: {}, answer: () => checkpoints.list() },
    "GET /api/undo": { fields: UNDO_AIM, answer: (aim) => checkpoints.planUndo(withOnlyAsList(aim)) },
    "POST /api/undo": {
      fields: { ...UNDO_AIM, digest: text },
      required: ["checkpoint", "digest"],
      answer: (aim) => chat.whileUndoing(() => checkpoints.undo(withOnlyAsList(aim))),
    },

    "GET /api/plugin": { fields: { name: text }, required: ["name"], answer: ({ name }) => plugins.show(name) },
    "GET /api/activity": {
      fields: { plugin: text, hours: whole(1, 24 * 90) },
      required: ["plugin"],
      answer: ({ plugin, hours = 24 }) => plugins.activity(plugin, hours),
    },
    "GET /api/logs": {
      fields: { plugin: text },
      required: ["plugin"],
      answer: async ({ plugin }) => ({ lines: (await plugins.logs(plugin)).logs }),
    },
    "POST /api/enable": {
      fields: { plugin: text, on: flag },
      required: ["plugin", "on"],
      answer: ({ plugin, on }) => plugins.setEnabled(plugin, on),
    },
    "GET /api/tools": { fields: {}, answer: () => tools.list() },
    "POST /api/call": {
      fields: { tool: text, input: {}, from: text },
      required: ["tool"],
      answer: ({ tool, input = {}, from }, signal) => screens.show(tool, input, { from, signal }),
    },

    "GET /api/audit": {
      fields: AUDIT_FILTER,
      answer: async (filter, signal) => ({
        events: await Array.fromAsync(audit.read({ ...auditQuery(filter), signal })),
      }),
    },
    "GET /api/audit/verify": { fields: {}, answer: () => audit.verify() },
    "GET /api/usage": { fields: { days: whole(1, 3660) }, answer: ({ days = 30 }) => models.usage(days) },

    "GET /api/chat": { fields: {}, answer: () => live.readChat() },
    "POST /api/prompt": {
      fields: { text, wait: flag },
      required: ["text"],
      answer(input) {
        const done = live.prompt(input.text, input.wait !== false);
        return input.wait === false ? { ok: true, output: null } : done;
      },
    },
    "POST /api/steer": {
      fields: { text, followUp: flag },
      required: ["text"],
      answer: ({ text, followUp }) => ({
        taken: chat.steer({ isFollowUp: followUp, ...chat.commands.parsePrompt(text) }),
        text,
      }),
    },
    "POST /api/unread/clear": { fields: { ids: names }, required: ["ids"], answer: ({ ids }) => live.clearUnread(ids) },
    "POST /api/stop": { fields: {}, answer: () => chat.stop() },
    "POST /api/answer": {
      fields: { id: text, yes: flag },
      required: ["id", "yes"],
      answer: ({ id, yes }) => live.questions.answer(id, yes),
    },
    "POST /api/compact": { fields: {}, answer: () => chat.compact() },
    "GET /api/models": { fields: {}, answer: () => models.list({}) },
    "POST /api/model": {
      fields: { model: text },
      required: ["model"],
      answer: async ({ model }) => ({ model: await chat.useModel(model) }),
    },
    "GET /api/sessions": {
      fields: { search: text },
      answer: ({ search = "" }) =>
        listProjectSessions(project, { words: search.split(/\s+/).filter(Boolean), last: 100 }),
    },
    "POST /api/session": { fields: { id: text }, answer: ({ id }) => live.openSession(id) },
  };
}
