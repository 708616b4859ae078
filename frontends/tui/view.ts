// Draws a plugin's view. Its text is untrusted, so all of it is escaped by the helpers in shared/text.ts.

import type { Block, Button, Cell, Form, View } from "../../app/service/screens.ts";
import { clip } from "../../base/text.ts";
import { toFields } from "../shared/fields.ts";
import { block, bold, cyan, dim, joined, type Part, plain, type Text, t } from "../shared/text.ts";
import { cut, measureWidth, padded, spaces, wrap } from "../shared/width.ts";
import { chartRows, formatNumber } from "./chart.ts";
import { BLANK, flow, prefixRows } from "./layout.ts";
import { loadMarkdown, markdown } from "./markdown.ts";

/** Draws a view's buttons and forms. They are interactive on a screen's page, and static elsewhere. */
export interface Controls {
  button(button: Button): Text;
  form(form: Form, width: number): Text[];
}

/** With less room than this for each column, a table is drawn as a list of records. */
const MIN_COLUMN = 14;
const MAX_CELL_CHARS = 1000;
const GAP = "  ";

const createStaticControls = ({ schemas }: View): Controls => ({
  button: ({ label }) => cyan(`[ ${label} ]`),
  form: ({ tool, input, fields, label = "Submit" }, width) => [
    ...toFields(schemas[tool] ?? {}, input, fields).map(({ name, initial }) =>
      cut(t`${name}: ${initial ? clip(initial, width) : dim("________")}`, width),
    ),
    cyan(`[ ${label} ]`),
  ],
});

/** Narrows the widest columns first, until all of them fit in `room`. */
function fitColumns(wanted: number[], room: number): number[] {
  let most = Math.min(room, Math.max(...wanted));
  while (most > 1 && wanted.reduce((sum, one) => sum + Math.min(one, most), 0) > room) most--;
  return wanted.map((one) => Math.min(one, most));
}

function tableRows({ columns, rows }: Extract<Block, { type: "table" }>, width: number, controls: Controls): Text[] {
  const shown = (cell: Cell): Text =>
    typeof cell === "object" && cell ? controls.button(cell) : t`${clip(String(cell ?? ""), MAX_CELL_CHARS)}`;
  const cells = rows.map((row) => row.map(shown));
  const wanted = columns.map((name, column) =>
    Math.max(measureWidth(name), ...cells.map((row) => measureWidth(row[column]))),
  );
  const widths = fitColumns(wanted, width - GAP.length * (columns.length - 1));
  if (widths.some((one, column) => one < Math.min(MIN_COLUMN, wanted[column] ?? 0)) && rows.length > 0) {
    return cells.flatMap((row, index) => [
      ...(index > 0 ? [BLANK] : []),
      ...row.flatMap((cell, column) => wrap(t`${dim(columns[column] && `${columns[column]}: `)}${cell}`, width, 2)),
    ]);
  }
  const isNumbers = columns.map((_, column) => rows.every((row) => typeof (row[column] ?? 0) === "number"));
  const line = (row: Part[]): Text[] => {
    const wrapped = widths.map((room, at) => (measureWidth(row[at]) > room ? wrap(row[at], room, 0) : [row[at]]));
    return Array.from({ length: Math.max(...wrapped.map(({ length }) => length)) }, (_, place) =>
      joined(
        GAP,
        widths.map((room, column) => {
          const part = wrapped[column]?.[place];
          if (isNumbers[column]) return t`${spaces(room - measureWidth(part))}${part}`;
          return padded(part, column < widths.length - 1 ? room : 0);
        }),
      ),
    );
  };
  const under = dim(widths.map((room) => "─".repeat(room)).join(GAP));
  return [...line(columns.map(dim)), under, ...(rows.length > 0 ? cells.flatMap(line) : [dim("No rows.")])];
}

function figureRows({ items }: Extract<Block, { type: "figures" }>, width: number): Text[] {
  const rows: Text[] = [];
  let band: Text[] = [];
  const close = (): void => {
    rows.push(...(rows.length > 0 ? [BLANK] : []), ...band.filter((row) => /[^│ ]/.test(plain(row))));
    band = [];
  };
  for (const { label, value, note } of items) {
    const parts = [dim(label), bold(typeof value === "number" ? formatNumber(value) : clip(value, 200)), dim(note)];
    const tile = prefixRows(dim("│ "), parts, dim("│ "));
    const room = Math.min(width, Math.max(...tile.map(measureWidth)) + 3);
    if (band.length > 0 && measureWidth(band[0]) + room > width) close();
    band = tile.map((row, place) => t`${band[place]}${padded(cut(row, room), room)}`);
  }
  close();
  return rows;
}

function blockRows(one: Exclude<Block, Button>, width: number, controls: Controls): Text[] {
  switch (one.type) {
    case "text":
      return wrap(block(one.text), width, 0);
    case "markdown":
      return markdown(one, width);
    case "table":
      return tableRows(one, width, controls);
    case "figures":
      return figureRows(one, width);
    case "chart":
      return chartRows(one, width);
    case "form":
      return controls.form(one, width);
  }
}

/** The blocks, with an empty row between each two. Buttons that follow one another share a row. */
export function viewRows(view: View, width: number, controls: Controls = createStaticControls(view)): Text[] {
  const groups: Text[][] = view.title ? [wrap(bold(view.title), width, 0)] : [];
  let buttons: Text[] = [];
  for (const [index, one] of view.blocks.entries()) {
    if (one.type !== "button") {
      const title = "title" in one && one.title ? wrap(bold(one.title), width, 0) : [];
      groups.push([...title, ...blockRows(one, width, controls)]);
      continue;
    }
    buttons.push(controls.button(one));
    if (view.blocks[index + 1]?.type === "button") continue;
    groups.push(flow(buttons, width));
    buttons = [];
  }
  return groups.flatMap((rows, index) => (index > 0 ? [BLANK, ...rows] : rows));
}

export async function renderView(view: View, width: number): Promise<Text[]> {
  await loadMarkdown();
  return viewRows(view, width);
}
