// Keeps unsaved text in a plugin's forms across redraws, and keeps it from moving to the form of another record.
// The console runs this in the browser, so it can't use Node.

import type { Form, View } from "../../app/service/screens.ts";
import type { Json } from "../../base/json.ts";
import { byName } from "../../base/text.ts";

/** The name and the text of each field that has been changed. */
export type Edits = [field: string, text: string][];

export interface FormDraft {
  /** Identifies the record that the form edits. See `recordKey`. */
  key: string;
  form: Form;
  edits: Edits;
  /** The input that the form was last saved with, or is being saved with. */
  sent?: Record<string, Json>;
}

export const listForms = (view: View): Form[] => view.blocks.filter((block) => block.type === "form");

/** Forms have no ids, so the key is the form's tool, title and initial values, and its index among identical forms. */
function recordKey(view: View, form: Form): string {
  const describe = ({ tool, title, input = {} }: Form): string =>
    JSON.stringify([tool, title, Object.entries(input).sort(([a], [b]) => byName(a, b))]);
  const description = describe(form);
  const twins = listForms(view).filter((other) => describe(other) === description);
  return `${twins.indexOf(form)} ${description}`;
}

/** Whether `form` is the draft's form, redrawn with the values just saved. Many tools trim them, so this does too. */
function showsSaved({ form: before, sent }: FormDraft, form: Form): boolean {
  const comparable = (value: Json = ""): string => JSON.stringify(typeof value === "string" ? value.trim() : value);
  const values = Object.entries(form.input ?? {});
  const showsAValue = values.some(([name]) => form.fields?.includes(name) ?? true);
  return (
    sent !== undefined &&
    form.tool === before.tool &&
    showsAValue &&
    values.every(([name, value]) => comparable(value) === comparable(sent[name]))
  );
}

function findDraft(drafts: FormDraft[], view: View, form: Form): FormDraft | undefined {
  const key = recordKey(view, form);
  const isShown = (draft: FormDraft): boolean => listForms(view).some((other) => recordKey(view, other) === draft.key);
  return (
    drafts.find((draft) => draft.key === key) ?? drafts.find((draft) => showsSaved(draft, form) && !isShown(draft))
  );
}

export const findEdits = (drafts: FormDraft[], view: View, form: Form): Edits =>
  findDraft(drafts, view, form)?.edits ?? [];

export function withEdits(drafts: FormDraft[], view: View, form: Form, edits: Edits): FormDraft[] {
  const old = findDraft(drafts, view, form);
  const others = drafts.filter((draft) => draft !== old);
  return edits.length > 0 ? [...others, { key: recordKey(view, form), form, edits, sent: old?.sent }] : others;
}

/** Records that the form is being saved with the input `sent`. Without `sent`, records that the save failed. */
export function withSent(drafts: FormDraft[], view: View, form: Form, sent?: Record<string, Json>): FormDraft[] {
  const old = findDraft(drafts, view, form);
  const saving = { key: recordKey(view, form), form, edits: old?.edits ?? [], sent };
  return [...drafts.filter((draft) => draft !== old), saving];
}

/** Returns the edits that were made after `saved` was sent. */
export const editsSince = (saved: Edits, edits: Edits): Edits =>
  edits.filter(([field, text]) => new Map(saved).get(field) !== text);

export const withoutSaved = (drafts: FormDraft[], view: View, form: Form, saved: Edits): FormDraft[] =>
  withEdits(drafts, view, form, editsSince(saved, findEdits(drafts, view, form)));

/** Finds the form in `next` that edits the same record as `form`. `sent` is the input that `form` was saved with. */
export function findSameForm(next: View, view: View, form: Form, sent?: Record<string, Json>): Form | undefined {
  const drafts = withSent([], view, form, sent);
  return listForms(next).find((other) => findDraft(drafts, next, other));
}

/** Finds the drafts that hold typed text, and whose forms are no longer in the view. */
export function findOrphanedDrafts(drafts: FormDraft[], view: View): FormDraft[] {
  if (drafts.length === 0) return [];
  const placed = new Set(listForms(view).map((form) => findDraft(drafts, view, form)));
  const hasWords = ({ form, edits }: FormDraft): boolean =>
    edits.some(([field, text]) => text.trim() !== "" && text !== form.input?.[field]);
  return drafts.filter((draft) => !placed.has(draft) && hasWords(draft));
}
