import type { JSX } from "preact";
import { useId, useLayoutEffect, useState } from "preact/hooks";
import type { Json } from "../../../../base/json.ts";
import { type Field, parseFields, toFields } from "../../../shared/fields.ts";
import type { Edits } from "../../../shared/form-drafts.ts";
import { escapedLines } from "../../../shared/hidden.ts";
import { toTitle } from "../format.ts";
import { Button } from "./controls.tsx";

interface ControlProps {
  field: Field;
  text: string;
  fault?: string;
  onChange(text: string): void;
}

function Control({ field, text, fault, onChange }: ControlProps): JSX.Element {
  const { name, description, kind, required, choices } = field;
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
    <div class={`field field-${kind} stack`}>
      <label for={id}>
        {toTitle(name) || '""'} {!required && <span class="muted small">optional</span>}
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
        {/* `escapeAllText` can't escape an input's value, so text with invisible characters is repeated here. */}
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
  /** What the person has typed. The parent stores it, so that it outlives the form. */
  edits: Edits;
  onEdit(edits: Edits): void;
  onSubmit(input: Record<string, Json>): unknown;
}

/** A form for a tool's input. If the schema has no `properties`, one box takes the whole input as JSON. */
export function SchemaForm(props: FormProps): JSX.Element {
  const { parameters, values, only, label, disabled, edits, onEdit, onSubmit } = props;
  const isFreeform = !("properties" in parameters) && !only;
  const fields = isFreeform ? toFields({ properties: { input: {} } }) : toFields(parameters, values, only);
  const [faults, setFaults] = useState(new Map<string, string>());
  useLayoutEffect(() => setFaults(new Map()), [JSON.stringify(values)]);
  const edited = new Map(edits);
  const typed = fields.map(({ name, initial }) => edited.get(name) ?? initial);
  const hasChangedDefault = fields.some(({ initial }, index) => initial !== "" && typed[index] !== initial);
  function submit(event: Event): void {
    event.preventDefault();
    const { input, faults: found } = parseFields(fields, typed, isFreeform ? {} : values);
    setFaults(found);
    if (found.size > 0 || disabled) return;
    onSubmit(isFreeform ? ((input.input as typeof input | undefined) ?? values ?? {}) : input);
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
        {hasChangedDefault && <Button label="Start over" class="quiet" onClick={() => onEdit([])} />}
      </div>
    </form>
  );
}
