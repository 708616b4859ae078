import type { Entry } from "./log.ts";

export interface AutoresearchOptions {
  benchmark: string;
  metric: string;
  direction: "lower" | "higher";
  /** Without it, the metric is the benchmark's time in milliseconds. */
  metricRegex?: RegExp;
  checks?: string;
  maxIterations: number;
  sleepMs: number;
  objective?: string;
  benchmarkTimeoutMs: number;
}

declare module "../../kernel/events.ts" {
  interface Events {
    /** `earlier` is how many lines the log has from other runs. */
    "autoresearch.start": Pick<AutoresearchOptions, "benchmark" | "metric" | "direction" | "maxIterations"> & {
      earlier: number;
    };
    "autoresearch.iteration": { iteration: number };
    "autoresearch.checks": { ok: boolean; durationMs: number };
    /** One run of the benchmark, on the code before the change or after it. */
    "autoresearch.sample": { side: "before" | "after"; value: number; wallClockMs: number };
    /** `against` is the old code's value, `problem` says why there is none, and `undone` holds the undone change. */
    "autoresearch.result": { entry: Entry; against?: number; runs?: number; problem?: string; undone?: string };
    /** The metric since the last baseline, as lines of text. */
    "autoresearch.plot": { plot: string };
  }
}
