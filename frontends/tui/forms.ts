// The forms on a plugin's screen. What is typed into them survives a redraw, and closing the screen.

import type { Form, View } from "../../app/service/screens.ts";
import type { Json } from "../../base/json.ts";
import { clip } from "../../base/text.ts";
import {
  type Edits,
  type FormDraft,
  findEdits,
  findOrphanedDrafts,
  findSameForm,
  listForms,
  withEdits,
  withoutSaved,
  withSent,
} from "../shared/form-drafts.ts";
import { block, indent, lines, type Text, t, yellow } from "../shared/text.ts";
import { type FieldInput, FilledForm } from "./form.ts";
import type { TUI } from "./pi-tui.ts";

const MAX_ORPHAN_CHARS = 20_000;

/** A snapshot of a form at submission, used to tell the saved edits from those typed while the call ran. */
export interface Submission {
  form: Form;
  input: Record<string, Json>;
  edits: Edits;
}

/** What has been typed into one screen's forms. It is kept while the screen is closed. */
export interface DraftStore {
  drafts: FormDraft[];
}

export class Forms {
  readonly #tui: TUI;
  readonly #typed: DraftStore;
  #view: View | undefined;
  #filled: FilledForm[] = [];

  constructor(tui: TUI, typed: DraftStore) {
    this.#tui = tui;
    this.#typed = typed;
  }

  get(form: Form): FilledForm | undefined {
    return this.#filled.find((filled) => filled.form === form);
  }

  findForm(entry: FieldInput | undefined): FilledForm | undefined {
    return this.#filled.find(({ entries }) => entry && entries.includes(entry));
  }

  type(entry: FieldInput, data: string): void {
    entry.press(data);
    const [view, filled] = [this.#view, this.findForm(entry)];
    if (view && filled) this.#typed.drafts = withEdits(this.#typed.drafts, view, filled.form, filled.edits);
  }

  /**
   * Builds the forms of the view `next`, and restores unsaved text to each form that still edits the same record.
   * Returns the rebuilt counterpart of the field `current`, if there is one.
   */
  show(next: View, current?: FieldInput, saved?: Submission): FieldInput | undefined {
    const [view, owner] = [this.#view, this.findForm(current)?.form];
    if (view && saved) {
      const { form, input, edits } = saved;
      this.#typed.drafts = withoutSaved(withSent(this.#typed.drafts, view, form, input), view, form, edits);
    }
    this.#view = next;
    this.#filled = listForms(next).map(
      (form) =>
        new FilledForm(form, next.schemas[form.tool] ?? {}, this.#tui, findEdits(this.#typed.drafts, next, form)),
    );
    const same = view && owner && findSameForm(next, view, owner, owner === saved?.form ? saved.input : undefined);
    const successor = same && this.get(same)?.entries.find(({ field }) => field.name === current?.field.name);
    if (current) successor?.continueFrom(current);
    return successor;
  }

  get #orphans(): FormDraft[] {
    return this.#view ? findOrphanedDrafts(this.#typed.drafts, this.#view) : [];
  }

  /** Warnings that show the unsaved text of forms that have left the view, so that the person can still copy it. */
  get orphanViews(): Text[] {
    return this.#orphans.map(({ form, edits }) =>
      lines(
        yellow(`Not saved. You typed this into “${form.title || form.tool}”, which is no longer shown:`),
        indent(edits.map(([field, text]) => t`${field}: ${block(clip(text, MAX_ORPHAN_CHARS))}`)),
      ),
    );
  }

  get discardHint(): string | false {
    if (this.#orphans.length > 0) return "Ctrl-X discards that text";
    return this.#filled.some(({ edits }) => edits.length > 0) && "Ctrl-X starts over";
  }

  /** Discards the text in `orphanViews` or, if there is none, all unsaved text. Call `show` afterwards to redraw. */
  discard(): void {
    const orphans = this.#orphans;
    this.#typed.drafts = orphans.length > 0 ? this.#typed.drafts.filter((draft) => !orphans.includes(draft)) : [];
  }
}
