/** One line of the result: rho's figure beside a peer's. */
export interface Row {
  what: string;
  rho: number;
  peer: number;
  /** Who the peer is. */
  beside: string;
  unit: "ms" | "MB";
  /** The row holds if rho's figure is at most this many times the peer's. */
  target: number;
}

export const holds = ({ rho, peer, target }: Row): boolean => rho <= peer * target;

const HEADINGS = ["What", "rho", "Beside", "Its figure", "Ratio", "Target", "Result"];

const figure = (value: number, unit: string): string =>
  `${Math.abs(value) >= 100 ? value.toFixed(0) : value.toPrecision(3)} ${unit}`;

const cellsOf = (row: Row): string[] => [
  row.what,
  figure(row.rho, row.unit),
  row.beside,
  figure(row.peer, row.unit),
  `${(row.rho / row.peer).toFixed(2)}x`,
  `${row.target}x`,
  holds(row) ? "pass" : "**MISS**",
];

/** Markdown, padded so that it also reads well on a terminal. */
export function markdownTable(headings: string[], body: string[][]): string {
  const widths = headings.map((_, column) => Math.max(...[headings, ...body].map((row) => row[column]?.length ?? 0)));
  return [headings, widths.map((width) => "-".repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`)
    .join("\n");
}

export const table = (rows: Row[]): string => markdownTable(HEADINGS, rows.map(cellsOf));
