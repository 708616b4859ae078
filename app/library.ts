import { type Attachment, MAX_ATTACHED } from "../agent/attachments/given.ts";
import type { Consulted, Question } from "../agent/consult/question.ts";
import type { Author } from "../agent/context/relayed.ts";
import { type Result, RhoError, toFailure } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { mismatches } from "../base/validate.ts";
import type { ToolInfo } from "../kernel/capability.ts";
import type { RhoOptions } from "./options.ts";
import type { Checkpoint, UndoChoice, Undone, UndoPlan } from "./service/checkpoints.ts";
import type { History, RollbackOptions, Status } from "./service/generations.ts";
import type { ProposeOptions, Proposing, Review } from "./service/proposals.ts";
import type { Service } from "./service/service.ts";

export type { Checkpoint, UndoChoice, Undone, UndoPlan };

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

export function createLibrary(service: Service, hasAgent: boolean): Rho {
  const { proposals, generations, tools, checkpoints, agent, closing, close } = service;
  /** Returns a copy, so that a caller who sorts or edits a result doesn't edit rho's state. */
  async function run<T>(method: () => T | Promise<T>): Promise<T> {
    closing.throwIfAborted();
    return structuredClone(await method());
  }
  function requireAgent(): Service["agent"] {
    if (hasAgent) return agent;
    throw new RhoError("no_runtime", {
      problem: "This rho was opened with no agent.",
      remedy: "Pass `agent: {}` to createRho.",
    });
  }
  return {
    propose: (options = {}) =>
      run(() => proposals.propose(checked("propose", options, { retry: flag, frozen: flag, note: text, signal: {} }))),
    review: () => run(proposals.review),
    approve: (choice) => run(() => proposals.approve(checked("approve", choiceOf(choice), APPROVAL, ["digest"]))),
    reject: (choice = {}) =>
      run(() => proposals.reject(checked("reject", choiceOf(choice), { digest: text, reason: text }))),
    tools: () => run(tools.list),
    call: (tool, input = {}, options) => tools.call(tool, input, { signal: options?.signal }),
    prompt: (prompt, options = {}) =>
      run(() => {
        checkPrompt(options);
        return requireAgent().prompt(String(prompt ?? ""), options);
      }).catch((error) => ({ ok: false, error: toFailure(error, "internal") })),
    consult: (question) =>
      run(() => {
        checkAttachments("consult", checked("consult", question, QUESTION, ["model", "prompt"]).attachments);
        return requireAgent().consult(question, question.signal);
      }),
    status: () => run(generations.status),
    generations: () => run(generations.list),
    rollback: (options = {}) => run(() => generations.rollback(checked("rollback", options, ROLLBACK))),
    safeMode: (on) =>
      run(() => {
        if (typeof on === "boolean") return generations.setSafeMode(on);
        throw new RhoError("invalid_input", {
          problem: "safeMode can't take this argument.",
          remedy: "Pass true or false.",
        });
      }),
    checkpoints: () => run(checkpoints.list),
    planUndo: (choice = {}) => run(() => checkpoints.planUndo(checked("planUndo", choice, UNDO))),
    undo: (choice = {}) => run(() => checkpoints.undo(checked("undo", choice, { ...UNDO, digest: text }))),
    close,
    [Symbol.asyncDispose]: close,
  };
}
