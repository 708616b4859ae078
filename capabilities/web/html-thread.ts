// The entry of the thread that reads one page.
import { parentPort, workerData } from "node:worker_threads";
import type { markdownOf } from "./markdown.ts";
import type { resultsOf } from "./results.ts";

export interface Page {
  html: string;
  url: string;
}

export interface Readers {
  markdown: typeof markdownOf;
  results: typeof resultsOf;
}

const { kind, page } = workerData as { kind: keyof Readers; page: Page };
const reader =
  kind === "markdown" ? (await import("./markdown.ts")).markdownOf : (await import("./results.ts")).resultsOf;
parentPort?.postMessage(reader(page));
