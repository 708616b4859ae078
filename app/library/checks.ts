// Checks the arguments of callers that have no types. A misspelt option must not turn into "undo the latest" or "approve all of it".
import { type Attachment, MAX_ATTACHED } from "../../agent/attachments/input.ts";
import type { Question } from "../../agent/consult/question.ts";
import type { AgentPromptOptions } from "../../agent/runtime.ts";
import { RhoError } from "../../base/errors.ts";
import { isObject, type Json } from "../../base/json.ts";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { mismatches } from "../../base/validate.ts";

export const text: object = { type: "string" };
export const flag: object = { type: "boolean" };
export const whole: object = { type: "integer" };
export const natural: object = { type: "integer", minimum: 0 };
const word = { type: "string", minLength: 1, maxLength: 200 };
const files = { type: "array", maxItems: MAX_ATTACHED.files };

/** Returns `value` if it fits `schema`. The error never quotes it, as it may be a secret. */
export function checkValue<T>(method: string, value: T, schema: object, remedy: string): T {
  const faults = mismatches(schema, value, "it");
  if (faults.length === 0) return value;
  throw new RhoError("invalid_input", { problem: `${method} can't take this argument: ${faults.join("; ")}.`, remedy });
}

/** Returns `given` if it is an object with no other fields than these. A field that is `undefined` counts as absent. */
export function checkOptions<T>(
  method: string,
  given: T,
  properties: Record<string, object>,
  required: string[] = [],
): T {
  const present = isObject(given)
    ? Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined))
    : given;
  const schema = { type: "object", properties, required, additionalProperties: false };
  checkValue(method, present, schema, `Pass an object with ${Object.keys(properties).join(", ")}.`);
  return given;
}

export const checkName = (method: string, name: string): string =>
  checkValue(method, name, text, "Pass a name, as a string.");

export const checkGeneration = (method: string, generation: number): number =>
  checkValue(method, generation, natural, "Pass a generation's number.");

/** Refuses what JSON would change or drop, as a call does. */
export function checkJson(input: unknown): Json {
  const problem = describeJsonLoss(input, "input");
  if (problem === undefined) return JSON.parse(JSON.stringify(input));
  throw new RhoError("invalid_input", { problem });
}

/** A proposal, as `propose`, `status` or `review` gave it, stands for its digest. This drops its other fields. */
export function withoutProposalFields<T>(given: T): T {
  if (!isObject(given) || !("generation" in given && "digest" in given)) return given;
  const { generation: _, plugins: __, changes: ___, ...choice } = given;
  return choice as T;
}

const SOURCES = {
  path: { type: "string", minLength: 1 },
  data: {},
  ref: { type: "string", minLength: 1, maxLength: 2000 },
};

function checkAttachments(method: string, attachments: readonly Attachment[] = []): void {
  for (const [place, given] of attachments.entries()) {
    const what = `${method}'s attachments[${place}]`;
    const file: Record<string, unknown> = checkOptions(what, given, { ...SOURCES, name: text });
    const sources = Object.keys(SOURCES).filter((key) => file[key] !== undefined);
    if (sources.length === 1 && (file.data === undefined || file.data instanceof Uint8Array)) continue;
    throw new RhoError("invalid_input", {
      problem: `${what} needs exactly one of path, data and ref.`,
      remedy: "Pass { path }, { ref }, or { data } with a Uint8Array or a Buffer.",
    });
  }
}

export function checkPrompt(options: AgentPromptOptions): void {
  const shape = { signal: {}, attachments: files, from: { type: "object" }, instruction: text };
  const { attachments, from, instruction } = checkOptions("prompt", options, shape);
  checkAttachments("prompt", attachments);
  if (from || instruction !== undefined) checkOptions("prompt's from", from, { model: word, purpose: word }, ["model"]);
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

export function checkQuestion(question: Question): void {
  checkAttachments("consult", checkOptions("consult", question, QUESTION, ["model", "prompt"]).attachments);
}
