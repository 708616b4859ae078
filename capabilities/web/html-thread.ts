// The entry of the thread that reads one page.

import { parentPort, workerData } from "node:worker_threads";
import type { toMarkdown } from "./markdown.ts";
import type { Page } from "./page.ts";
import type { parseResults } from "./results.ts";

export interface Readers {
  markdown: typeof toMarkdown;
  results: typeof parseResults;
}

const { kind, page } = workerData as { kind: keyof Readers; page: Page };
const reader =
  kind === "markdown" ? (await import("./markdown.ts")).toMarkdown : (await import("./results.ts")).parseResults;
parentPort?.postMessage(reader(page));
