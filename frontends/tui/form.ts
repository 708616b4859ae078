import type { Form } from "../../app/service/screens.ts";
import type { Json } from "../../base/json.ts";
import { clip } from "../../base/text.ts";
import { type Field, parseFields, toFields } from "../shared/fields.ts";
import type { Edits } from "../shared/form-drafts.ts";
import { block, bold, cyan, dim, plain, red, Text, t } from "../shared/text.ts";
import { cut, measureWidth, padded, wrap } from "../shared/width.ts";
import { prefixRows } from "./layout.ts";
import { CURSOR_MARKER, Editor, Input, parseKey, type TUI } from "./pi-tui.ts";
import { EDITOR_THEME } from "./prompt.ts";

/** One field of a form, and what has been typed into it. */
export class FieldInput {
  readonly field: Field;
  #box: Input | Editor | undefined;
  /** The text that the box started with: the plugin's value, escaped. */
  readonly #shown: string;
  #choice = "";

  /** `edit` restores text that the person typed into this field before the form was rebuilt. */
  constructor(field: Field, tui: TUI, edit: string | undefined) {
    const { kind, initial } = field;
    this.field = field;
    if (kind !== "choice") this.#box = kind === "lines" ? new Editor(tui, EDITOR_THEME) : new Input({ prompt: "" });
    this.#fill(kind === "choice" ? initial : kind === "lines" ? block(initial).safe : plain(t`${initial}`));
    this.#shown = this.#typed;
    if (edit !== undefined) this.#fill(edit);
  }

  #fill(text: string): void {
    const box = this.#box;
    if (box instanceof Editor) box.setText(text);
    else if (box) box.setValue(text);
    else this.#choice = text;
  }

  /** Takes over the text box of the input that this one replaces, so that the cursor stays where it was. */
  continueFrom(earlier: FieldInput): void {
    if (earlier.field.kind === this.field.kind && earlier.#typed === this.#typed) this.#box = earlier.#box;
  }

  get isEdited(): boolean {
    return this.#typed !== this.#shown;
  }

  get #typed(): string {
    const box = this.#box;
    return box instanceof Editor ? box.getExpandedText() : (box?.getValue() ?? this.#choice);
  }

  /** An unedited field returns the plugin's original value, not the escaped text that was shown. */
  get value(): string {
    return this.isEdited ? this.#typed : this.field.initial;
  }

  /** For a key that parses as Enter, whether it inserts a line break: true for Ctrl-J, and for Enter after a `\`. */
  breaksLine(data: string): boolean {
    const box = this.#box;
    if (!(box instanceof Editor)) return false;
    const { line, col } = box.getCursor();
    return data === "\n" || box.getLines()[line]?.[col - 1] === "\\";
  }

  press(data: string): void {
    const key = parseKey(data);
    const all = [...(this.field.required ? [] : [""]), ...this.field.choices.map(({ text }) => text)];
    const place = all.indexOf(this.#choice);
    if (this.#box) this.#box.handleInput(data);
    else if (key === "left") this.#choice = all.at(Math.max(0, place) - 1) ?? "";
    else if (key === "right" || key === "space") this.#choice = all[(place + 1) % all.length] ?? "";
  }

  rows(width: number, hasFocus: boolean): Text[] {
    const box = this.#box;
    const [first = "", ...rest] = clip(this.#typed, 1000).split("\n");
    if (!box) return [t`${hasFocus && new Text(CURSOR_MARKER)}‹ ${cut(first || dim("not set"), width - 4)} ›`];
    if (!hasFocus) return [cut(this.#typed ? t`${first}${rest.length > 0 && dim(" …")}` : dim("________"), width)];
    box.focused = true;
    return box.render(Math.max(8, width)).map((row) => new Text(row));
  }
}

export class FilledForm {
  readonly entries: FieldInput[];
  readonly form: Form;
  #faults = new Map<string, string>();

  constructor(form: Form, schema: object, tui: TUI, edits: Edits) {
    const edited = new Map(edits);
    this.form = form;
    const fields = toFields(schema, form.input, form.fields);
    this.entries = fields.map((field) => new FieldInput(field, tui, edited.get(field.name)));
  }

  get edits(): Edits {
    return this.entries.filter(({ isEdited }) => isEdited).map(({ field, value }) => [field.name, value]);
  }

  /** Returns the tool's input, or else the first field that holds an invalid value. */
  read(): Record<string, Json> | FieldInput {
    const { entries } = this;
    const fields = entries.map(({ field }) => field);
    const typed = entries.map(({ value }) => value);
    const { input, faults } = parseFields(fields, typed, this.form.input);
    this.#faults = faults;
    return entries.find(({ field }) => faults.has(field.name)) ?? input;
  }

  rows(width: number, focus: unknown): Text[] {
    const names = this.entries.map(({ field }) => `${field.name}${field.required ? "*" : ""}`);
    const margin = Math.min(Math.max(0, ...names.map(measureWidth)), Math.floor(width / 3));
    const room = width - margin - 4;
    return this.entries.flatMap((entry, index) => {
      const { name, description } = entry.field;
      const hasFocus = entry === focus;
      const label = padded(cut(names[index], margin), margin + 2);
      const fault = this.#faults.get(name);
      return prefixRows(hasFocus ? bold(cyan(t`▸ ${label}`)) : t`  ${label}`, [
        ...entry.rows(room, hasFocus),
        ...(fault ? wrap(red(clip(fault, 500)), room, 0) : []),
        ...(description && hasFocus ? wrap(dim(clip(description, 500)), room, 0) : []),
      ]);
    });
  }
}
