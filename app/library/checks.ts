// Checks the library's arguments, so that a misspelt `only` is an error instead of making `approve` approve all.
import type { Attachment } from "../../agent/attachments/input.ts";
import type { Question } from "../../agent/consult/question.ts";
import type { AgentPromptOptions } from "../../agent/runtime.ts";
import { invalidInput } from "../../base/errors.ts";
import { isObject, type Json } from "../../base/json.ts";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { listMismatches } from "../../base/validate.ts";
import { ATTACHMENT, natural, PROMPT, PROMPT_FROM, QUESTION, text } from "./schemas.ts";

/** Returns `value` if it fits `schema`. The error never quotes it, as it may be a secret. */
export function checkValue<T>(method: string, value: T, schema: object, remedy: string): T {
  const faults = listMismatches(schema, value, "it");
  if (faults.length === 0) return value;
  throw invalidInput(`${method} can't take this argument: ${faults.join("; ")}.`, remedy);
}

/** Returns `given` if it fits `schema`. A field that is `undefined` counts as absent. */
export function checkOptions<T>(method: string, given: T, schema: { properties: object }): T {
  const present = isObject(given)
    ? Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined))
    : given;
  checkValue(method, present, schema, `Pass an object with ${Object.keys(schema.properties).join(", ")}.`);
  return given;
}

export const checkName = (method: string, name: string): string =>
  checkValue(method, name, text, "Pass a name, as a string.");

export const checkOptionalName = (method: string, name: string | undefined): string | undefined =>
  name === undefined ? undefined : checkName(method, name);

export const checkGeneration = (method: string, generation: number): number =>
  checkValue(method, generation, natural, "Pass a generation's number.");

/** Returns a copy of `input`. Throws if JSON would change or drop part of it, such as a `NaN`. */
export function checkJson(input: unknown): Json {
  const problem = describeJsonLoss(input, "input");
  if (problem === undefined) return JSON.parse(JSON.stringify(input));
  throw invalidInput(problem);
}

const PROPOSAL_FIELDS = ["generation", "plugins", "changes", "summary", "troubles"];

/** Drops the other fields of a proposal or review, so that `approve(proposal)` passes the check for unknown options. */
export function withoutProposalFields<T>(given: T, schema: { properties: object }): T {
  if (!isObject(given) || !("generation" in given && "digest" in given)) return given;
  const isDropped = (key: string): boolean => PROPOSAL_FIELDS.includes(key) && !(key in schema.properties);
  return Object.fromEntries(Object.entries(given).filter(([key]) => !isDropped(key))) as T;
}

function checkAttachments(method: string, attachments: readonly Attachment[] = []): void {
  for (const [place, given] of attachments.entries()) {
    const what = `${method}'s attachments[${place}]`;
    const file: Record<string, unknown> = checkOptions(what, given, ATTACHMENT);
    const sources = ["path", "data", "ref"].filter((key) => file[key] !== undefined);
    if (sources.length === 1 && (file.data === undefined || file.data instanceof Uint8Array)) continue;
    throw invalidInput(
      `${what} needs exactly one of path, data and ref.`,
      "Pass { path }, { ref }, or { data } with a Uint8Array or a Buffer.",
    );
  }
}

export function checkPrompt(options: AgentPromptOptions): void {
  const { attachments, from, instruction } = checkOptions("prompt", options, PROMPT);
  checkAttachments("prompt", attachments);
  if (from || instruction !== undefined) checkOptions("prompt's from", from, PROMPT_FROM);
}

export function checkQuestion(question: Question): void {
  checkAttachments("consult", checkOptions("consult", question, QUESTION).attachments);
}
