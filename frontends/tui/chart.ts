// Draws a view's chart with block and Braille characters.
import type { Block } from "../../app/service/screens.ts";
import { cyan, dim, green, type Text, t, yellow } from "../shared/text.ts";
import { cut, measureWidth, padded, spaces } from "../shared/width.ts";
import { prefixRows } from "./layout.ts";

type Chart = Extract<Block, { type: "chart" }>;

/** With more bars than this, labelled rows would be too tall, so the bars are drawn upright in Braille dots. */
const MAX_LABELLED_BARS = 32;
const MAX_COLUMNS = 72;
const PLOT_ROWS = 6;
const EIGHTHS = ["", ..."▏▎▍▌▋▊▉"];
/** The bit of each dot of a Braille cell, by row and then column. */
const DOTS = [0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80];

const seriesColour = (series: number): typeof cyan => [cyan, yellow, green][series % 3] ?? cyan;

export const formatNumber = (value: number): string =>
  value.toLocaleString("en", {
    ...(Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 }),
    notation: Math.abs(value) >= 1e15 || (value !== 0 && Math.abs(value) < 1e-6) ? "scientific" : "standard",
  });

const listValues = ({ series }: Chart): number[] =>
  series.flatMap(({ values }) => values.filter((one) => one !== null));

function bars(chart: Chart, width: number): Text[] {
  const { labels, series } = chart;
  const values = listValues(chart);
  const most = Math.max(...values.map(Math.abs)) || 1;
  const widest = (words: string[]): number => Math.min(Math.max(...words.map(measureWidth)), Math.floor(width / 4));
  const labelWidth = widest(labels);
  const nameWidth = series.length > 1 ? widest(series.map(({ name }) => name)) + 1 : 0;
  const room = Math.max(
    1,
    Math.min(MAX_COLUMNS, width - labelWidth - nameWidth - widest(values.map(formatNumber)) - 2),
  );
  return labels.flatMap((label, point) => {
    const rows = series.map(({ name, values: own }, index) => {
      const value = own[point] ?? null;
      const eighths = Math.round((Math.abs(value ?? 0) / most) * room * 8);
      const bar = (value ?? 0) < 0 ? "░".repeat(eighths >> 3) : "█".repeat(eighths >> 3) + EIGHTHS[eighths % 8];
      const whose = nameWidth > 0 && dim(padded(cut(name, nameWidth - 1), nameWidth));
      return t`${whose}${seriesColour(index)(bar)}${bar && " "}${value === null ? dim("none") : formatNumber(value)}`;
    });
    return prefixRows(padded(cut(label, labelWidth), labelWidth + 1), rows);
  });
}

/** Plots values from 0 to 1 in Braille dots: as bars that start at `base`, or as a line if there is no `base`. */
function dots(shares: (number | null)[], columns: number, base: number | undefined): string[] {
  const cells = Array.from({ length: PLOT_ROWS }, () => Array<number>(columns).fill(0));
  const toY = (share: number): number => Math.round((1 - share) * (PLOT_ROWS * 4 - 1));
  const toX = (point: number): number => Math.round((point * (columns * 2 - 1)) / Math.max(1, shares.length - 1));
  for (const [point, share] of shares.entries()) {
    if (share === null) continue;
    const before = shares[point - 1] ?? null;
    const [x, y] = [toX(point), toY(share)];
    const [fromX, fromY] =
      base !== undefined ? [x, toY(base)] : before === null ? [x, y] : [toX(point - 1), toY(before)];
    const steps = Math.max(1, x - fromX, Math.abs(y - fromY));
    for (let step = 0; step <= steps; step++) {
      const dotX = Math.round(fromX + ((x - fromX) * step) / steps);
      const dotY = Math.round(fromY + ((y - fromY) * step) / steps);
      const row = cells[dotY >> 2];
      if (row) row[dotX >> 1] = (row[dotX >> 1] ?? 0) | (DOTS[(dotY % 4) * 2 + (dotX % 2)] ?? 0);
    }
  }
  return cells.map((row) => row.map((bits) => (bits ? String.fromCharCode(0x2800 + bits) : " ")).join(""));
}

/** Draws one plot for each series, on the same scale, so that the series can be told apart without colour. */
function plots(chart: Chart, width: number): Text[] {
  const { labels, series, kind } = chart;
  const values = [...listValues(chart), ...(kind === "bar" ? [0] : [])];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const toShare = (value: number): number => (most > least ? (value / 2 - least / 2) / (most / 2 - least / 2) : 0);
  const margin = Math.max(formatNumber(least).length, formatNumber(most).length);
  const columns = Math.max(2, Math.min(MAX_COLUMNS, width - margin - 2));
  const axis = (row: number): string =>
    row % (PLOT_ROWS - 1) === 0 ? `${formatNumber(row ? least : most).padStart(margin)} ┤` : `${spaces(margin)} │`;
  const last = cut(labels.length > 1 && labels.at(-1), columns >> 1);
  return [
    ...series.flatMap(({ name, values: own }, index) => {
      const shares = own.map((value) => (value === null ? null : toShare(value)));
      const rows = dots(shares, columns, kind === "bar" ? toShare(0) : undefined);
      return [
        t`${spaces(margin + 2)}${seriesColour(index)(cut(name, columns))}`,
        ...rows.map((row, place) => t`${dim(axis(place))}${seriesColour(index)(row)}`),
      ];
    }),
    dim(`${spaces(margin)} └${"─".repeat(columns)}`),
    dim(t`${spaces(margin + 2)}${padded(cut(labels[0], (columns >> 1) - 1), columns - measureWidth(last))}${last}`),
  ];
}

export function chartRows(chart: Chart, width: number): Text[] {
  if (listValues(chart).length === 0) return [dim("There is nothing to plot.")];
  const isFew = chart.labels.length * chart.series.length <= MAX_LABELLED_BARS;
  return chart.kind === "bar" && isFew ? bars(chart, width) : plots(chart, width);
}
