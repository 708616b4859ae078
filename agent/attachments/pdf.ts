import { execFile } from "node:child_process";
import pLimit from "p-limit";
import { MAX_ATTACHED } from "./input.ts";
import type { PdfFault, PdfLimits, PdfReading, PdfText } from "./pdf-reader.ts";

export const PDF_LIMITS: PdfLimits = { pages: MAX_ATTACHED.pages, chars: 2_000_000, timeoutMs: 20_000, memoryMb: 512 };

/** The reader enforces its own deadline. rho kills it this much later, in case it hangs. */
const GRACE_MS = 5000;
/** How far into a file PDF readers look for the "%PDF-" header. */
const MARK_BYTES = 1024;

const FAULTS: Record<PdfFault, string> = {
  password: "it is a PDF that needs a password. Save a copy without one",
  damaged: "it is a damaged PDF. Export or download it again",
  time: "it is a PDF that takes too long to read. Print it to a new PDF",
  memory: "it is a PDF that takes too much memory to read. Print it to a new PDF",
  chars: "it is a PDF with more text than a model can take. Attach a part of it",
};

const twoAtOnce = pLimit(2);

export const isPdf = (bytes: Buffer): boolean => bytes.subarray(0, MARK_BYTES).includes("%PDF-");

/** In a complete PDF, no object comes after the last end-of-file marker. */
export const isCutShort = (bytes: Buffer): boolean => bytes.lastIndexOf("%%EOF") < bytes.lastIndexOf("endobj");

function run(program: string, bytes: Buffer, limits: PdfLimits, signal: AbortSignal): Promise<PdfReading> {
  signal.throwIfAborted();
  const args = ["--disallow-code-generation-from-strings", program, JSON.stringify(limits)];
  const bounds = { timeout: limits.timeoutMs + GRACE_MS, maxBuffer: limits.chars * 8, killSignal: "SIGKILL" } as const;
  return new Promise((resolve, reject) => {
    // The reader always ends by SIGKILL, so `error` is set even on success. Only stdout tells the two apart.
    const reader = execFile(process.execPath, args, { ...bounds, env: {}, signal }, (error, stdout) => {
      try {
        resolve(JSON.parse(stdout));
      } catch {
        if (error?.killed && !signal.aborted) resolve({ fault: "time" });
        else reject(new Error(`the reader of PDFs ended with ${error?.code ?? error?.signal}`));
      }
    });
    reader.stdin?.on("error", () => undefined).end(bytes);
  });
}

// Boundary: any file -> host. A few kilobytes of PDF can take minutes or gigabytes, so a child process reads it.
/** Runs `program`, the built pdf-reader.ts. Returns the text, or why there is none. Rejects if aborted or broken. */
export async function readPdf(
  program: string,
  bytes: Buffer,
  signal: AbortSignal,
  limits = PDF_LIMITS,
): Promise<PdfText | string> {
  const reading = await twoAtOnce(run, program, bytes, limits, signal);
  if (!("fault" in reading)) return reading;
  if (reading.fault !== "pages") return FAULTS[reading.fault];
  return `it has ${reading.count} pages, and the limit is ${limits.pages}. Attach a part of it`;
}
