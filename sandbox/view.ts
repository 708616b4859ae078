import type { Json } from "../base/json.ts";
import { isObject } from "../base/json.ts";
import { mismatches } from "../base/validate.ts";

// Boundary: plugin -> screen. A view is data of these few shapes. Its author picks every word, so each stays text.

export const VIEW = {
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
  /** A question to put before the call. */
  confirm?: string;
}

export interface Form {
  type: "form";
  tool: string;
  title?: string;
  /** Of its button. */
  label?: string;
  /** Values to start from. */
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

/** What a tool returns to be shown. */
export interface ViewOutput {
  title?: string;
  view: Block[];
}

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

const WHOLE = shape({ view: list({ type: "object" }, VIEW.blocks) }, { title: short });
const BLOCKS: Record<Block["type"], object> = {
  text: block({ text }),
  markdown: block({ text }),
  table: block(
    { columns: list(short, VIEW.columns, 1), rows: list(list({}, VIEW.columns), VIEW.rows) },
    { title: short },
  ),
  figures: block({
    items: list(shape({ label: name, value: { type: ["string", "number"] } }, { note: short }), VIEW.figures),
  }),
  chart: block(
    {
      kind: { enum: ["line", "bar"] },
      labels: list(short, VIEW.points),
      series: list(shape({ name, values: list({ type: ["number", "null"] }, VIEW.points) }), VIEW.series, 1),
    },
    { title: short },
  ),
  form: block({ tool: text }, { title: short, label: name, input, fields: list(text, 100) }),
  button: block({ label: name, tool: text }, { input, confirm: short }),
};

function* blockFaults(untrusted: unknown, tools: readonly string[], kinds: string[]): Generator<string> {
  const type = isObject(untrusted) ? untrusted.type : undefined;
  if (typeof type !== "string" || !kinds.includes(type)) return yield `"type" must be one of ${kinds.join(", ")}`;
  yield* mismatches(BLOCKS[type as Block["type"]], untrusted, "it");
  const sound = untrusted as Block; // Only the first fault is ever taken.
  if ("tool" in sound && !tools.includes(sound.tool))
    yield `${JSON.stringify(sound.tool.slice(0, 64))} is not one of this plugin's tools`;
  if (sound.type === "chart" && sound.series.some(({ values }) => values.length !== sound.labels.length))
    yield "each series must have one value for each label";
  for (const [index, row] of sound.type === "table" ? sound.rows.entries() : []) {
    if (sound.type === "table" && row.length !== sound.columns.length)
      yield `rows[${index}] must have one cell for each column`;
    for (const cell of row.filter((one) => typeof one === "object" && one !== null)) {
      for (const fault of blockFaults(cell, tools, ["button"])) yield `in a cell of rows[${index}], ${fault}`;
    }
  }
}

/** Why this output is not a view, if it isn't. `tools` are those of the plugin that gave it. */
export function viewFault(untrusted: unknown, tools: readonly string[]): string | undefined {
  if (!isObject(untrusted) || !Array.isArray(untrusted.view)) return "it must be an object with a list named view";
  if (JSON.stringify(untrusted).length > VIEW.chars)
    return `it is over ${VIEW.chars.toLocaleString("en")} characters as JSON`;
  const [fault] = mismatches(WHOLE, untrusted, "it");
  if (fault) return fault;
  for (const [index, one] of untrusted.view.entries()) {
    const [first] = blockFaults(one, tools, Object.keys(BLOCKS));
    if (first) return `in view[${index}], ${first}`;
  }
  return undefined;
}
