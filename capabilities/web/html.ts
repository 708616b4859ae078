import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { cancelled } from "../../base/abort.ts";
import { errorCode, tooLarge } from "../../base/errors.ts";
import { builtFile } from "../../base/installation.ts";
import type { Parsers } from "./html-thread.ts";
import type { Page } from "./markdown.ts";

const TIMEOUT_MS = 20_000;
const MEMORY_MB = 512;

// Boundary: server -> host. Hostile markup can take minutes to parse, which must not block the main thread.
/** Reads a page in a thread of its own. None of the page's scripts is run, and nothing that it names is fetched. */
export async function readHtml<Kind extends keyof Parsers>(
  kind: Kind,
  page: Page,
  signal: AbortSignal,
): Promise<ReturnType<Parsers[Kind]>> {
  const thread = new Worker(builtFile("html-thread.js"), {
    workerData: { kind, page },
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: MEMORY_MB },
  });
  try {
    const stop = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);
    const [result] = await once(thread, "message", { signal: stop });
    return result;
  } catch (error) {
    if (signal.aborted) throw cancelled();
    const isOverLimit = error instanceof RangeError || /ABORT_ERR|OUT_OF_MEMORY/.test(errorCode(error) ?? "");
    throw isOverLimit ? tooLarge(`${page.url} is too intricate to convert.`, 'Fetch it with "raw": true.') : error;
  } finally {
    await thread.terminate();
  }
}
