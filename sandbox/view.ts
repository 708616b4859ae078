import { isObject, type Json } from "../base/json.ts";
import { listMismatches } from "../base/validate.ts";

// Boundary: plugin -> person. A view (tables, charts, forms) must match these schemas, so it can carry no script.

const MAX = {
  chars: 500_000,
  blocks: 50,
  rows: 500,
  columns: 20,
  figures: 12,
  series: 6,
  points: 400,
} as const;

export interface Button {
  type: "button";
  label: string;
  tool: string;
  input?: Record<string, Json>;
  /** A question that the person must confirm before the call. */
  confirm?: string;
}

export interface Form {
  type: "form";
  tool: string;
  title?: string;
  /** The label of the form's button. */
  label?: string;
  /** The initial values of the form's fields. */
  input?: Record<string, Json>;
  /** The fields to show, if not all. The others are sent as `input` has them. */
  fields?: string[];
}

export type Cell = string | number | boolean | null | Button;

export type Block =
  | { type: "text"; text: string }
  | { type: "markdown"; text: string }
  | { type: "table"; title?: string; columns: string[]; rows: Cell[][] }
  | { type: "figures"; items: { label: string; value: string | number; note?: string }[] }
  | {
      type: "chart";
      kind: "line" | "bar";
      title?: string;
      labels: string[];
      series: { name: string; values: (number | null)[] }[];
    }
  | Form
  | Button;

export interface ViewOutput {
  title?: string;
  view: Block[];
}

// These are plain JSON schemas, because loading TypeBox's builders would slow the start of every command.
const text = { type: "string" };
const short = { type: "string", maxLength: 200 };
const name = { ...short, minLength: 1 };
const input = { type: "object" };
const list = (items: object, maxItems: number, minItems = 0): object => ({ type: "array", items, minItems, maxItems });
const shape = (required: object, optional: object = {}): object => ({
  type: "object",
  properties: { ...required, ...optional },
  required: Object.keys(required),
  additionalProperties: false,
});
const block = (required: object, optional?: object): object => shape({ type: text, ...required }, optional);

const VIEW_SCHEMA = shape({ view: list({ type: "object" }, MAX.blocks) }, { title: short });
const BLOCKS: Record<Block["type"], object> = {
  text: block({ text }),
  markdown: block({ text }),
  table: block({ columns: list(short, MAX.columns, 1), rows: list(list({}, MAX.columns), MAX.rows) }, { title: short }),
  figures: block({
    items: list(shape({ label: name, value: { type: ["string", "number"] } }, { note: short }), MAX.figures),
  }),
  chart: block(
    {
      kind: { enum: ["line", "bar"] },
      labels: list(short, MAX.points),
      series: list(shape({ name, values: list({ type: ["number", "null"] }, MAX.points) }), MAX.series, 1),
    },
    { title: short },
  ),
  form: block({ tool: text }, { title: short, label: name, input, fields: list(text, 100) }),
  button: block({ label: name, tool: text }, { input, confirm: short }),
};

function* findBlockFaults(untrusted: unknown, tools: readonly string[], kinds: string[]): Generator<string> {
  const type = isObject(untrusted) ? untrusted.type : undefined;
  if (typeof type !== "string" || !kinds.includes(type)) return yield `"type" must be one of ${kinds.join(", ")}`;
  yield* listMismatches(BLOCKS[type as Block["type"]], untrusted, "it");
  const valid = untrusted as Block; // Callers stop at the first fault, so the block has passed its schema.
  if ("tool" in valid && !tools.includes(valid.tool))
    yield `${JSON.stringify(valid.tool.slice(0, 64))} is not one of this plugin's tools`;
  if (valid.type === "chart" && valid.series.some(({ values }) => values.length !== valid.labels.length))
    yield "each series must have one value for each label";
  if (valid.type !== "table") return;
  for (const [index, row] of valid.rows.entries()) {
    if (row.length !== valid.columns.length) yield `rows[${index}] must have one cell for each column`;
    for (const cell of row.filter((one) => typeof one === "object" && one !== null)) {
      for (const fault of findBlockFaults(cell, tools, ["button"])) yield `in a cell of rows[${index}], ${fault}`;
    }
  }
}

/** Says why an output is not a valid view, or returns `undefined` if it is. `tools` are the plugin's own tools. */
export function findViewFault(untrusted: unknown, tools: readonly string[]): string | undefined {
  if (!isObject(untrusted) || !Array.isArray(untrusted.view)) return "it must be an object with a list named view";
  if (JSON.stringify(untrusted).length > MAX.chars)
    return `it is over ${MAX.chars.toLocaleString("en")} characters as JSON`;
  const [fault] = listMismatches(VIEW_SCHEMA, untrusted, "it");
  if (fault) return fault;
  for (const [index, one] of untrusted.view.entries()) {
    const [first] = findBlockFaults(one, tools, Object.keys(BLOCKS));
    if (first) return `in view[${index}], ${first}`;
  }
  return undefined;
}
