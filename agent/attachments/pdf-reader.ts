// The child process that turns a PDF on stdin into JSON on stdout. A worker thread parses, while the main thread
// enforces the time and memory limits: a worker's own memory limit would miss decompressed streams.
import { buffer } from "node:stream/consumers";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { extractFormFields, extractText, getDocumentProxy } from "unpdf";

export interface PdfLimits {
  pages: number;
  chars: number;
  timeoutMs: number;
  memoryMb: number;
}

export interface PdfText {
  /** Null for a page that can't be read. */
  pages: (string | null)[];
  /** The values filled into the PDF's form, which are not part of any page's text. */
  fields: string;
  /** The PDF is encrypted, although it opens without a password. */
  isEncrypted: boolean;
  /** Some text is missing, because its font needs one of Adobe's character maps, which rho doesn't ship. */
  lacksCharacterMap: boolean;
}

export type PdfFault = "password" | "damaged" | "time" | "memory" | "chars";
export type PdfReading = PdfText | { fault: PdfFault } | { fault: "pages"; count: number };

const WATCH_EVERY_MS = 20;
const limits = JSON.parse(process.argv[2] ?? "") as PdfLimits;

async function read(bytes: Uint8Array): Promise<PdfReading> {
  let lacksCharacterMap = false;
  class BinaryDataFactory {
    async fetch({ kind }: { kind: string }): Promise<never> {
      lacksCharacterMap ||= kind === "cMapUrl";
      throw new Error("Nothing but the PDF itself is read.");
    }
  }
  const pdf = await getDocumentProxy(bytes, {
    verbosity: 0,
    useSystemFonts: false,
    useWorkerFetch: false,
    BinaryDataFactory,
  });
  if (pdf.numPages > limits.pages) return { fault: "pages", count: pdf.numPages };
  const pages: PdfText["pages"] = [];
  for (let page = 1; page <= pdf.numPages; page++) {
    const found = await extractText(pdf, { pages: [page] }).catch(() => undefined);
    pages.push(found?.text[0]?.trim() ?? null);
  }
  if (pages.every((text) => text === null)) return { fault: "damaged" };
  const filled = (await extractFormFields(pdf).catch(() => [])).filter(({ value }) => value);
  const fields = filled.map(({ name, value }) => `${name}: ${value}`).join("\n");
  if (pages.join("").length + fields.length > limits.chars) return { fault: "chars" };
  const { info } = await pdf.getMetadata();
  return {
    pages,
    fields,
    lacksCharacterMap,
    isEncrypted: "EncryptFilterName" in info && info.EncryptFilterName !== null,
  };
}

if (isMainThread) {
  const { promise: reading, resolve } = Promise.withResolvers<PdfReading>();
  const thread = new Worker(process.argv[1] as string, {
    argv: [process.argv[2]],
    workerData: await buffer(process.stdin),
  });
  thread.on("message", resolve).on("error", () => resolve({ fault: "damaged" }));
  setTimeout(resolve, limits.timeoutMs, { fault: "time" });
  setInterval(
    () => process.memoryUsage.rss() > limits.memoryMb * 2 ** 20 && resolve({ fault: "memory" }),
    WATCH_EVERY_MS,
  );
  const end = (): boolean => process.kill(process.pid, "SIGKILL"); // `process.exit` would wait for a busy worker.
  process.stdout.on("error", end).write(JSON.stringify(await reading), end);
} else {
  const failed = (error: Error): PdfReading => ({ fault: error.name === "PasswordException" ? "password" : "damaged" });
  parentPort?.postMessage(await read(workerData).catch(failed));
}
