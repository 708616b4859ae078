import type { JSX } from "preact";
import { useId, useLayoutEffect, useState } from "preact/hooks";
import type { Json } from "../../../../base/json.ts";
import { type Field, parseFields, toFields } from "../../../shared/fields.ts";
import type { Edits } from "../../../shared/form-drafts.ts";
import { escapedLines } from "../../../shared/hidden.ts";
import { titleOf } from "../format.ts";

interface ControlProps {
  field: Field;
  text: string;
  fault?: string;
  onChange(text: string): void;
}

function Control({
  field: { name, description, kind, required, choices },
  text,
  fault,
  onChange,
}: ControlProps): JSX.Element {
  const id = useId();
  const common = {
    id,
    value: text,
    "aria-required": required,
    "aria-invalid": fault !== undefined,
    "aria-describedby": `${id}-about`,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onChange(currentTarget.value),
  };
  return (
    <div class={`field field-${kind}`}>
      <label for={id}>
        {titleOf(name) || '""'} {!required && <span class="muted small">optional</span>}
      </label>
      {kind === "choice" ? (
        <select {...common}>
          <option value="">{required ? "Choose…" : "Not set"}</option>
          {choices.map((choice) => (
            <option key={choice.text} value={choice.text}>
              {choice.text}
            </option>
          ))}
        </select>
      ) : kind === "lines" || kind === "json" ? (
        <textarea
          {...common}
          rows={3}
          class={kind === "json" ? "mono" : undefined}
          placeholder={kind === "json" ? "JSON" : undefined}
        />
      ) : (
        <input {...common} type="text" autocomplete="off" inputMode={kind === "number" ? "decimal" : undefined} />
      )}
      <div id={`${id}-about`} class="small">
        {description && <p class="muted">{description}</p>}
        {/* What a control holds is not drawn as text, so it would hide these characters. */}
        {escapedLines(text) !== text.replaceAll("\r\n", "\n") && <p class="warn">With its hidden characters: {text}</p>}
        {fault && (
          <p class="bad" role="alert">
            {fault}
          </p>
        )}
      </div>
    </div>
  );
}

interface FormProps {
  parameters: object;
  values?: Record<string, Json>;
  only?: string[];
  label: string;
  disabled?: boolean;
  /** The form's owner keeps them, so that they outlive the form. */
  edits: Edits;
  onEdit(edits: Edits): void;
  onSubmit(input: Record<string, Json>): unknown;
}

/** A form for a tool's input. A schema that names no field, but allows some, takes its whole input as JSON. */
export function SchemaForm({
  parameters,
  values,
  only,
  label,
  disabled,
  edits,
  onEdit,
  onSubmit,
}: FormProps): JSX.Element {
  const isFree = !("properties" in parameters) && !only;
  const fields = isFree ? toFields({ properties: { input: {} } }) : toFields(parameters, values, only);
  const [faults, setFaults] = useState(new Map<string, string>());
  useLayoutEffect(() => setFaults(new Map()), [JSON.stringify(values)]);
  const edited = new Map(edits);
  const typed = fields.map(({ name, initial }) => edited.get(name) ?? initial);
  const hidesAValue = fields.some(({ initial }, index) => initial !== "" && typed[index] !== initial);
  function submit(event: Event): void {
    event.preventDefault();
    const { input, faults: found } = parseFields(fields, typed, isFree ? {} : values);
    setFaults(found);
    if (found.size > 0 || disabled) return;
    onSubmit(isFree ? ((input.input as typeof input | undefined) ?? values ?? {}) : input);
  }
  return (
    <form
      class={fields.length === 1 && !/lines|json/.test(fields[0]?.kind ?? "") ? "form short" : "form"}
      onSubmit={submit}
    >
      {fields.map((field, index) => (
        <Control
          key={field.name}
          field={field}
          text={typed[index] ?? ""}
          fault={faults.get(field.name)}
          onChange={(text) => onEdit([...edited.set(field.name, text)])}
        />
      ))}
      <div class="actions">
        <button type="submit" class="primary" aria-disabled={disabled}>
          {label}
        </button>
        {hidesAValue && (
          <button type="button" class="quiet" onClick={() => onEdit([])}>
            Start over
          </button>
        )}
      </div>
    </form>
  );
}
