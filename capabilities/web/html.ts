import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { cancelled } from "../../base/abort.ts";
import { errorCode, tooLarge } from "../../base/errors.ts";
import { builtFile } from "../../base/installation.ts";
import type { Readers } from "./html-thread.ts";
import type { Page } from "./page.ts";

const TIMEOUT_MS = 20_000;
const MEMORY_MB = 512;

// Boundary: server -> host. Markup can be made to take minutes to parse, and the host keeps other calls' deadlines.
/** Reads a page in a thread of its own. None of the page's scripts is run, and nothing that it names is fetched. */
export async function readHtml<Kind extends keyof Readers>(
  kind: Kind,
  page: Page,
  signal: AbortSignal,
): Promise<ReturnType<Readers[Kind]>> {
  const thread = new Worker(builtFile("html-thread.js"), {
    workerData: { kind, page },
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: MEMORY_MB },
  });
  try {
    const [result] = await once(thread, "message", {
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
    });
    return result;
  } catch (error) {
    if (signal.aborted) throw cancelled();
    const isSpent = error instanceof RangeError || /ABORT_ERR|OUT_OF_MEMORY/.test(errorCode(error) ?? "");
    throw isSpent ? tooLarge(`${page.url} is too intricate to convert.`, 'Fetch it with "raw": true.') : error;
  } finally {
    await thread.terminate();
  }
}
