import type { JSX } from "preact";
import { isObject } from "../../../../base/json.ts";
import { InlineCode } from "./code.tsx";

const json = (value: unknown): JSX.Element => <InlineCode text={JSON.stringify(value)} language="json" />;

function About({ field }: { field: unknown }): JSX.Element {
  if (!isObject(field)) return json(field);
  const words = (key: string): string | undefined => (typeof field[key] === "string" ? field[key] : undefined);
  const rest = Object.entries(field).filter(([key]) => !(/^(type|description)$/.test(key) && words(key)));
  return (
    <>
      {words("type") && <span class="mono hljs-type">{words("type")}</span>}
      {words("description") && <span class="lines">{words("description")}</span>}
      {rest.length > 0 && json(Object.fromEntries(rest))}
    </>
  );
}

/** All of a schema is shown, as a model reads all of it: one field a row, and then whatever else it holds. */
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
        <About field={field} />
      </li>
    );
  });
  const others = { ...(needed.size > 0 && { required: [...needed] }), ...rest };
  if (Object.keys(others).length > 0) rows.push(<li>{json(others)}</li>);
  return rows.length > 0 ? <ul class="schema">{rows}</ul> : <p class="muted">Its input has no named fields.</p>;
}
