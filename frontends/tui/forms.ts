// The forms of the view that a screen shows. What is typed into them outlives each drawing, and the screen itself.

import type { Form, View } from "../../app/service/screens.ts";
import type { Json } from "../../base/json.ts";
import { clip } from "../../base/text.ts";
import {
  type Edits,
  type FormDraft,
  findEdits,
  findOrphanedDrafts,
  findSameForm,
  withEdits,
  withoutSaved,
  withSent,
} from "../shared/form-drafts.ts";
import { block, indent, lines, type Text, t, yellow } from "../shared/text.ts";
import { type Entry, FilledForm } from "./form.ts";
import type { TUI } from "./kit.ts";

const MAX_STRAY_CHARS = 20_000;

/** A form as it was when it was sent. */
export interface Submission {
  form: Form;
  input: Record<string, Json>;
  edits: Edits;
}

/** What has been typed into one screen's forms. It is kept while the screen is closed. */
export interface Typed {
  drafts: FormDraft[];
}

export class Forms {
  readonly #tui: TUI;
  readonly #typed: Typed;
  #view: View | undefined;
  #filled: FilledForm[] = [];

  constructor(tui: TUI, typed: Typed) {
    this.#tui = tui;
    this.#typed = typed;
  }

  get(form: Form): FilledForm | undefined {
    return this.#filled.find((filled) => filled.form === form);
  }

  ownerOf(entry: Entry | undefined): FilledForm | undefined {
    return this.#filled.find(({ entries }) => entry && entries.includes(entry));
  }

  /** Gives a key to one of the entries. */
  type(entry: Entry, data: string): void {
    entry.press(data);
    const [view, filled] = [this.#view, this.ownerOf(entry)];
    if (view && filled) this.#typed.drafts = withEdits(this.#typed.drafts, view, filled.form, filled.edits);
  }

  /**
   * Makes the forms of `next`, each with what was typed for its record and has not been `saved`.
   * Returns what takes the place of the entry `current`, if its record still has a form.
   */
  show(next: View, current?: Entry, saved?: Submission): Entry | undefined {
    const [view, owner] = [this.#view, this.ownerOf(current)?.form];
    if (view && saved) {
      const { form, input, edits } = saved;
      this.#typed.drafts = withoutSaved(withSent(this.#typed.drafts, view, form, input), view, form, edits);
    }
    this.#view = next;
    this.#filled = next.blocks
      .filter((one) => one.type === "form")
      .map(
        (form) =>
          new FilledForm(form, next.schemas[form.tool] ?? {}, this.#tui, findEdits(this.#typed.drafts, next, form)),
      );
    const same = view && owner && findSameForm(next, view, owner, owner === saved?.form ? saved.input : undefined);
    const successor = same && this.get(same)?.entries.find(({ field }) => field.name === current?.field.name);
    if (current) successor?.continueFrom(current);
    return successor;
  }

  get #strays(): FormDraft[] {
    return this.#view ? findOrphanedDrafts(this.#typed.drafts, this.#view) : [];
  }

  /** What was typed into forms that are no longer shown. */
  get strayView(): Text[] {
    return this.#strays.map(({ form, edits }) =>
      lines(
        yellow(`Not saved. You typed this into “${form.title || form.tool}”, which is no longer shown:`),
        indent(edits.map(([field, text]) => t`${field}: ${block(clip(text, MAX_STRAY_CHARS))}`)),
      ),
    );
  }

  /** What `discard` would do, if anything. */
  get discardHint(): string | false {
    if (this.#strays.length > 0) return "Ctrl-X discards that text";
    return this.#filled.some(({ edits }) => edits.length > 0) && "Ctrl-X starts over";
  }

  /** Drops the text that has no form, or else all that was typed. The next `show` draws that. */
  discard(): void {
    const strays = this.#strays;
    this.#typed.drafts = strays.length > 0 ? this.#typed.drafts.filter((draft) => !strays.includes(draft)) : [];
  }
}
