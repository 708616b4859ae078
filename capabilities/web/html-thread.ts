// The worker thread that `readHtml` starts to parse one page.

import { parentPort, workerData } from "node:worker_threads";
import type { Page, toMarkdown } from "./markdown.ts";
import type { parseResults } from "./results.ts";

export interface Parsers {
  markdown: typeof toMarkdown;
  results: typeof parseResults;
}

const { kind, page } = workerData as { kind: keyof Parsers; page: Page };
const parse =
  kind === "markdown" ? (await import("./markdown.ts")).toMarkdown : (await import("./results.ts")).parseResults;
parentPort?.postMessage(parse(page));
