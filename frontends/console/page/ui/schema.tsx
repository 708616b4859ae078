import type { JSX } from "preact";
import { isObject } from "../../../../base/json.ts";
import { InlineCode } from "./code.tsx";

const renderJson = (value: unknown): JSX.Element => <InlineCode text={JSON.stringify(value)} language="json" />;

function FieldDetails({ field }: { field: unknown }): JSX.Element {
  if (!isObject(field)) return renderJson(field);
  const readText = (key: string): string | undefined => (typeof field[key] === "string" ? field[key] : undefined);
  const rest = Object.entries(field).filter(([key]) => !(/^(type|description)$/.test(key) && readText(key)));
  return (
    <>
      {readText("type") && <span class="mono hljs-type">{readText("type")}</span>}
      {readText("description") && <span class="lines">{readText("description")}</span>}
      {rest.length > 0 && renderJson(Object.fromEntries(rest))}
    </>
  );
}

/** Shows a row for each field, and one for the other keywords. Nothing is omitted, since a model reads it all. */
export function Schema({ schema }: { schema: object }): JSX.Element {
  const { type: _, properties, required, ...rest } = schema as Record<string, unknown>;
  const needed = new Set(Array.isArray(required) ? required : []);
  const rows = Object.entries(isObject(properties) ? properties : {}).map(([name, field]) => {
    const isNeeded = needed.delete(name) && !(isObject(field) && "default" in field);
    return (
      <li key={name}>
        <b class="mono">
          {name}
          {!isNeeded && (
            <span class="muted" title="Optional">
              ?
            </span>
          )}
        </b>
        <FieldDetails field={field} />
      </li>
    );
  });
  const others = { ...(needed.size > 0 && { required: [...needed] }), ...rest };
  if (Object.keys(others).length > 0) rows.push(<li>{renderJson(others)}</li>);
  return rows.length > 0 ? (
    <ul class="schema frame divided">{rows}</ul>
  ) : (
    <p class="muted">Its input has no named fields.</p>
  );
}
