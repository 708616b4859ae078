import { type Attachment, MAX_ATTACHED, type ResolveAttachment } from "../agent/attachments/given.ts";
import type { Consulted, Question } from "../agent/consult/question.ts";
import type { Author } from "../agent/context/relayed.ts";
import type { CredentialStore } from "../agent/models/credentials.ts";
import { type Result, RhoError, toError } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { mismatches } from "../base/validate.ts";
import type { Checkpoint, UndoPlan } from "../capabilities/checkpoints/report.ts";
import type { UndoChoice, Undone } from "../capabilities/checkpoints/undo.ts";
import { approve, reject, setSafeMode } from "../generations/decide.ts";
import type { Policy } from "../generations/lifecycle/policy.ts";
import type { ProposeOptions, Proposing } from "../generations/propose.ts";
import { type Review, review } from "../generations/review/review.ts";
import { type RollbackOptions, rollback } from "../generations/rollback.ts";
import { type History, history, type Status, status } from "../generations/status.ts";
import type { Capability, ToolInfo } from "../kernel/capability.ts";
import type { App } from "./app.ts";

export type { Checkpoint, UndoChoice, Undone, UndoPlan };

export interface RhoOptions {
  /** A folder in the project. The default is the working directory. */
  cwd?: string;
  /** Where state is kept. The default is `RHO_HOME`, or else `~/.rho`. */
  home?: string;
  /** The plugins folder, if it is not the project's `.rho/plugins`. */
  plugins?: string;
  /** Built-in ones by name and your own, in the order in which they load. With no name, yours join the usual ones. */
  capabilities?: readonly (string | Capability)[];
  /** Proposes whatever is saved in the plugins folder. */
  watch?: boolean;
  /** Takes the place of the project's standing policy, for what this rho proposes. */
  approve?: Policy;
  /** Safe mode, for this rho alone. */
  safe?: boolean;
  /** Keeps model keys and sign-ins, in place of the file in `home`. */
  credentials?: CredentialStore;
  /** Needed for `prompt`, even if it is empty. Each field is the flag of that name. The project's settings are read. */
  agent?: {
    model?: string;
    baseUrl?: string;
    budgetTokens?: number;
    budgetUsd?: number;
    resume?: string;
    /** Gives the bytes of an attachment that has a `ref`, before each model call that sends it. */
    resolveAttachment?: ResolveAttachment;
  };
}

/** Each method returns what its command prints with `--json`, or rejects with an error that has a `code`. */
export interface Rho extends AsyncDisposable {
  /** A plugin's problems are part of the result. */
  propose(options?: ProposeOptions): Promise<Proposing>;
  review(): Promise<Review>;
  approve(choice: { digest: string; only?: string[] }): Promise<Status>;
  reject(choice?: { digest?: string; reason?: string }): Promise<Status>;
  /** Never rejects: a failed call is a result. */
  call(tool: string, input?: unknown, options?: { signal?: AbortSignal }): Promise<Result>;
  /** A plugin's `parameters` is its own data: advertise it, and never validate with it. */
  tools(): Promise<{ tools: Omit<ToolInfo, "hints">[] }>;
  /** Runs the agent, in one conversation. Never rejects: its output is the agent's last words. */
  prompt(
    text: string,
    options?: {
      signal?: AbortSignal;
      attachments?: readonly Attachment[];
      /** The text is this model's, and is stored and sent as such. */
      from?: Author;
      /** With `from`: your own words, which follow the model's. */
      instruction?: string;
    },
  ): Promise<Result>;
  /** Asks another model, also while a prompt runs. Its cost counts in the session and the budget. */
  consult(question: Question & { signal?: AbortSignal }): Promise<Consulted>;
  status(): Promise<Status>;
  generations(): Promise<History>;
  rollback(options?: RollbackOptions): Promise<Status>;
  safeMode(on: boolean): Promise<Status>;
  /** The points that the project's files can go back to, oldest first. */
  checkpoints(): Promise<{ checkpoints: Checkpoint[] }>;
  /** What `undo` would do, with a diff of each file. It changes nothing. */
  planUndo(choice?: Omit<UndoChoice, "digest">): Promise<UndoPlan>;
  undo(choice?: UndoChoice): Promise<Undone>;
  /** Cancels running calls, drains subscribers, and leaves nothing running. */
  close(): Promise<void>;
}

const [text, flag, whole] = [{ type: "string" }, { type: "boolean" }, { type: "integer" }];

/** For callers with no types: a misspelt option must not turn into "undo the latest" or "approve all of it". */
export function checked<T>(method: string, given: T, properties: Record<string, object>, required: string[] = []): T {
  const isPlain = typeof given === "object" && given !== null && !Array.isArray(given);
  const present = isPlain
    ? Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined))
    : given;
  const faults = mismatches({ type: "object", properties, required, additionalProperties: false }, present, "it");
  if (faults.length === 0) return given;
  throw new RhoError("invalid_input", {
    problem: `${method} can't take this argument: ${faults.join("; ")}.`,
    remedy: `Pass an object with ${Object.keys(properties).join(", ")}.`,
  });
}

/** A proposal, as `propose`, `status` or `review` gave it, stands for its digest. */
function choiceOf<T>(given: T): T {
  if (!isObject(given) || !("generation" in given && "digest" in given)) return given;
  const { generation: _, plugins: __, changes: ___, ...choice } = given;
  return choice as T;
}

const APPROVAL = { digest: text, only: { type: "array", items: text } };

const ROLLBACK = { generation: whole, storage: flag, only: { type: "array", items: text, minItems: 1 }, from: whole };

const UNDO = { checkpoint: whole, only: { type: "array", items: text, minItems: 1 }, overwrite: flag };

export const RHO_OPTIONS: Record<keyof RhoOptions, object> = {
  cwd: text,
  home: text,
  plugins: text,
  capabilities: { type: "array" },
  watch: flag,
  approve: text,
  safe: flag,
  credentials: { type: "object", required: ["read", "update"] },
  agent: { type: "object" },
};

export const AGENT_OPTIONS: Record<keyof NonNullable<RhoOptions["agent"]>, object> = {
  model: text,
  baseUrl: text,
  budgetTokens: whole,
  budgetUsd: { type: "number" },
  resume: text,
  resolveAttachment: { type: "function" },
};

const word = { type: "string", minLength: 1, maxLength: 200 };
const files = { type: "array", maxItems: MAX_ATTACHED.files };
const SOURCES = {
  path: { type: "string", minLength: 1 },
  data: {},
  ref: { type: "string", minLength: 1, maxLength: 2000 },
};

function checkAttachments(method: string, attachments: readonly Attachment[] = []): void {
  for (const [place, given] of attachments.entries()) {
    const what = `${method}'s attachments[${place}]`;
    const file: Record<string, unknown> = checked(what, given, { ...SOURCES, name: text });
    const sources = Object.keys(SOURCES).filter((key) => file[key] !== undefined);
    if (sources.length === 1 && (file.data === undefined || file.data instanceof Uint8Array)) continue;
    throw new RhoError("invalid_input", {
      problem: `${what} needs exactly one of path, data and ref.`,
      remedy: "Pass { path }, { ref }, or { data } with a Uint8Array or a Buffer.",
    });
  }
}

function checkPrompt(options: NonNullable<Parameters<Rho["prompt"]>[1]>): void {
  const shape = { signal: {}, attachments: files, from: { type: "object" }, instruction: text };
  const { attachments, from, instruction } = checked("prompt", options, shape);
  checkAttachments("prompt", attachments);
  if (from || instruction !== undefined) checked("prompt's from", from, { model: word, purpose: word }, ["model"]);
}

const QUESTION: Record<keyof Question | "signal", object> = {
  model: word,
  prompt: { type: "string", pattern: "\\S" },
  purpose: word,
  system: { type: "string", minLength: 1 },
  includeConversation: flag,
  attachments: files,
  tools: { type: "array", items: text },
  signal: {},
};

const NO_AGENT: Extract<Result, { ok: false }> = {
  ok: false,
  error: { code: "no_runtime", message: "This rho was opened with no agent. Pass `agent: {}` to createRho." },
};

export function libraryOf(app: App, hasAgent: boolean): Rho {
  const { keeper, proposer, ctx } = app;
  /** A copy, so that a caller who sorts or edits a result doesn't edit rho's state. */
  const run = <T>(work: (signal: AbortSignal) => T | Promise<T>, signal?: AbortSignal): Promise<T> =>
    app.run(work, signal).then((result) => structuredClone(result));
  const deciding = (decide: () => Promise<unknown>): Promise<Status> =>
    run(async () => {
      await decide();
      return status(keeper);
    });
  return {
    async propose(options = {}) {
      checked("propose", options, { retry: flag, frozen: flag, note: text, signal: {} });
      return run((signal) => proposer.propose({ ...options, signal }), options.signal);
    },
    review: () => run((signal) => review(keeper, signal)),
    approve: (choice) => deciding(() => approve(keeper, checked("approve", choiceOf(choice), APPROVAL, ["digest"]))),
    reject: (choice = {}) =>
      deciding(() => reject(keeper, checked("reject", choiceOf(choice), { digest: text, reason: text }))),
    tools: () =>
      run(() => ({
        tools: ctx.tools().flatMap(({ hints, ...tool }) => (hints?.conversational ? [] : [tool])),
      })),
    call: (tool, input = {}, options) =>
      app.attempt(async (signal) => {
        const starting = app.servers.startFor(String(tool), signal);
        if (starting) await starting;
        return ctx.call(tool, input, { signal });
      }, options?.signal),
    prompt: (prompt, options = {}) =>
      app.attempt(async (signal) => {
        checkPrompt(options);
        return hasAgent ? app.prompt(String(prompt ?? ""), signal, options) : NO_AGENT;
      }, options?.signal),
    consult: (question) =>
      run(async (signal) => {
        const { attachments, tools = [] } = checked("consult", question, QUESTION, ["model", "prompt"]);
        checkAttachments("consult", attachments);
        const consult = hasAgent ? ctx.runtimes().find((runtime) => runtime.consult)?.consult : undefined;
        if (!consult) throw toError(NO_AGENT.error);
        if (tools.length > 0) await app.servers.start(signal);
        return consult(question, signal);
      }, question?.signal),
    status: () => run(() => status(keeper)),
    generations: () => run(() => history(keeper)),
    rollback: (options = {}) => deciding(() => rollback(keeper, checked("rollback", options, ROLLBACK))),
    safeMode: (on) =>
      deciding(() => {
        if (typeof on === "boolean") return setSafeMode(keeper, on);
        throw new RhoError("invalid_input", {
          problem: "safeMode can't take this argument.",
          remedy: "Pass true or false.",
        });
      }),
    checkpoints: () => run(async (signal) => ({ checkpoints: await app.checkpoints.list(signal) })),
    planUndo: (choice = {}) => run((signal) => app.checkpoints.preview(checked("planUndo", choice, UNDO), signal)),
    undo: (choice = {}) =>
      run((signal) => app.checkpoints.undo(checked("undo", choice, { ...UNDO, digest: text }), signal)),
    close: () => app.close(),
    [Symbol.asyncDispose]: () => app.close(),
  };
}
