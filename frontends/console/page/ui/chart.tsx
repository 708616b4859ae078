import { extent, nice, sum, ticks } from "d3-array";
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { clip } from "../../../../base/text.ts";
import { formatCompact, formatNumber } from "../format.ts";
import { Fold, Table } from "./parts.tsx";

const HEIGHT = 190;
const MARGIN = { top: 10, right: 8, bottom: 24, left: 54 };
const MAX_LABEL_CHARS = 14;
const CHAR_WIDTH = 6.5;

export interface ChartProps {
  title: string;
  kind: "line" | "bar" | "stack";
  labels: string[];
  series: { name: string; values: (number | null)[]; colour?: "bad" }[];
  limit?: { name: string; value: number };
  format?: (value: number) => string;
}

function DataTable({ title, labels, series, format = formatNumber }: ChartProps): JSX.Element {
  return (
    <Table label={title} columns={[{ name: "At" }, ...series.map(({ name }) => ({ name, isNumber: true }))]}>
      {labels.map((label, at) => (
        <tr key={at}>
          <td>{label}</td>
          {series.map(({ values }, index) => (
            <td key={index} class="number">
              {typeof values[at] === "number" ? format(values[at]) : "–"}
            </td>
          ))}
        </tr>
      ))}
    </Table>
  );
}

export function Chart(props: ChartProps): JSX.Element {
  const { title, kind, labels, series, limit, format } = props;
  const frame = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [hovered, setHovered] = useState<number>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);

  const base = (index: number, at: number): number =>
    kind === "stack" ? sum(series.slice(0, index), ({ values }) => values[at]) : 0;
  const tops = series.flatMap(({ values }, index) => values.map((value, at) => base(index, at) + (value ?? 0)));
  const [least = 0, most = 0] = extent([0, limit?.value ?? 0, ...tops]);
  const [low, high] = nice(least, most === least ? 1 : most, 4);
  const marks = ticks(low, high, 4).filter((mark) => Number.isInteger(mark) || !tops.every(Number.isInteger));
  const band = Math.max(0, width - MARGIN.left - MARGIN.right) / Math.max(1, labels.length);
  const x = (at: number): number => MARGIN.left + band * (at + 0.5);
  const y = (value: number): number =>
    MARGIN.top + (HEIGHT - MARGIN.top - MARGIN.bottom) * ((high / 2 - value / 2) / (high / 2 - low / 2));
  const labelWidth = CHAR_WIDTH * Math.min(MAX_LABEL_CHARS, Math.max(0, ...labels.map(({ length }) => length)));
  // Every label is shown if all fit, either level or (for bars) at a slant. Otherwise only every nth label is.
  const fits = labelWidth + 8 <= band;
  const slants = !fits && kind === "bar" && band >= 18;
  const every = fits || slants ? 1 : Math.ceil((labelWidth + 40) / Math.max(band, 0.1));
  const colour = (index: number): string => `var(--series-${series[index]?.colour ?? index % 6})`;
  const lanes = kind === "bar" ? series.length : 1;
  const barWidth = Math.min(band * 0.72, 40 * lanes) / lanes;

  const bars = (values: (number | null)[], index: number): (JSX.Element | false)[] =>
    values.map((value, at) => {
      const [from, to] = [y(base(index, at)), y(base(index, at) + (value ?? 0))];
      const left = x(at) + barWidth * ((kind === "bar" ? index : 0) - lanes / 2);
      const height = Math.max(1.5, Math.abs(from - to));
      return (
        !!value && (
          <rect key={at} x={left} y={value > 0 ? from - height : from} width={barWidth} height={height} rx={1.5} />
        )
      );
    });
  const line = (values: (number | null)[]): JSX.Element => {
    const isGap = (at: number): boolean => typeof values[at] !== "number";
    return (
      <>
        <path
          d={values
            .map((value, at) => (value === null ? "" : `${isGap(at - 1) ? "M" : "L"}${x(at)} ${y(value)}`))
            .join("")}
        />
        {values.map(
          (value, at) =>
            value !== null &&
            (at === hovered || (isGap(at - 1) && isGap(at + 1))) && <circle key={at} cx={x(at)} cy={y(value)} r={3} />,
        )}
      </>
    );
  };
  const point = ({ clientX }: PointerEvent): void => {
    const at = Math.floor((clientX - (frame.current?.getBoundingClientRect().left ?? 0) - MARGIN.left) / band);
    setHovered(at in labels ? at : undefined);
  };

  return (
    <div class="chart stack">
      <div class="legend">
        {series.map(({ name, values }, index) => {
          const value = values[hovered ?? -1];
          return (
            <span key={index}>
              <i style={{ color: colour(index) }} />
              {name} {typeof value === "number" && <b>{(format ?? formatNumber)(value)}</b>}
            </span>
          );
        })}
        {limit && (
          <span>
            <i class="limit" />
            {limit.name}
          </span>
        )}
        <b class="push">{labels[hovered ?? -1]}</b>
      </div>
      <div ref={frame} onPointerMove={point} onPointerLeave={() => setHovered(undefined)}>
        <svg height={HEIGHT + (slants ? labelWidth * 0.7 : 0)} role="img" aria-label={`${title}. Its numbers follow.`}>
          {hovered !== undefined && (
            <rect class="pointed" x={x(hovered) - band / 2} y={y(high)} width={band} height={y(low) - y(high)} />
          )}
          {marks.map((mark) => (
            <g key={mark}>
              <line x1={MARGIN.left} x2={width} y1={y(mark)} y2={y(mark)} />
              <text x={MARGIN.left - 8} y={y(mark) + 4} text-anchor="end">
                {(format ?? formatCompact)(mark)}
              </text>
            </g>
          ))}
          {labels.map(
            (label, at) =>
              at % every === Math.floor(Math.min(every, labels.length) / 2) &&
              (slants || x(at) + labelWidth / 2 < width) && (
                <text
                  key={at}
                  x={x(at)}
                  y={HEIGHT - 6}
                  text-anchor={slants ? "end" : "middle"}
                  transform={slants ? `rotate(-45 ${x(at)} ${HEIGHT - 12})` : undefined}
                >
                  {clip(label, MAX_LABEL_CHARS)}
                </text>
              ),
          )}
          {series.map(({ values }, index) => (
            <g key={index} class="plot" style={{ color: colour(index) }}>
              {kind === "line" ? line(values) : bars(values, index)}
            </g>
          ))}
          {limit && <line class="limit" x1={MARGIN.left} x2={width} y1={y(limit.value)} y2={y(limit.value)} />}
        </svg>
      </div>
      <Fold class="small muted" summary="Numbers">
        {() => <DataTable {...props} />}
      </Fold>
    </div>
  );
}
