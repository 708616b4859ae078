// Boundary: plugin or model -> parser. A few thousand unmatched `*` keep the Markdown parser busy for minutes. Parsing
// therefore runs in a web worker that can be terminated, so that a plugin can't freeze the console.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Store } from "../data/store.ts";
import type { Job, Parsers, WorkerMessage } from "./worker.ts";

const MAX_PARSE_MS = 1000;
const WORKER_URL = "/worker.js";

declare const trustedTypes:
  | { createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(url: string): string } }
  | undefined;

/** The server's CSP requires a Trusted Types policy named "worker" to start a worker. It yields only `WORKER_URL`. */
const SCRIPT =
  typeof trustedTypes === "undefined"
    ? WORKER_URL
    : trustedTypes.createPolicy("worker", { createScriptURL: () => WORKER_URL }).createScriptURL(WORKER_URL);

/** Counts finished Markdown parses, each of which may change the height of the page. */
export const reflows = new Store(0);

/** The queue of jobs. It is keyed by each component's callback, so a component has at most one job waiting. */
const waiting = new Map<(job: Job, value: unknown) => void, Job>();
let worker: Worker | undefined;
let isBusy = false;

function parse(job: Job): Promise<unknown> {
  const { promise, resolve } = Promise.withResolvers<unknown>();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const giveUp = (): void => {
    worker?.terminate();
    worker = undefined;
    resolve(undefined);
  };
  worker ??= new Worker(SCRIPT, { type: "module" });
  worker.onmessage = ({ data }: MessageEvent<WorkerMessage>) => {
    if (data === "started") timer = setTimeout(giveUp, MAX_PARSE_MS);
    else resolve(data.value);
  };
  // The worker failed to load, or deeply nested text overflowed its stack.
  worker.onerror = (event) => {
    event.preventDefault();
    giveUp();
  };
  worker.postMessage(job);
  return promise.finally(() => clearTimeout(timer));
}

async function drainQueue(): Promise<void> {
  if (isBusy) return;
  isBusy = true;
  for (const [onParsed, job] of waiting) {
    waiting.delete(onParsed);
    onParsed(job, await parse(job));
    if (job.kind === "markdown") reflows.set(reflows.value + 1);
  }
  isBusy = false;
}

interface Parsed<Kind extends Job["kind"]> {
  text: string;
  /** Absent if the text was too large or too slow to parse. */
  value?: ReturnType<Parsers[Kind]>;
}

/** Parses `text` in the worker, unless it is empty. Until that finishes, the result is that of an earlier `text`. */
export function useParsed<Kind extends Job["kind"]>(
  kind: Kind,
  text: string,
  language?: string,
): Parsed<Kind> | undefined {
  const [parsed, setParsed] = useState<Parsed<Kind>>();
  const onParsed = useRef((job: Job, value: unknown) => setParsed({ text: job.text, value } as Parsed<Kind>)).current;
  useLayoutEffect(() => {
    if (text) waiting.set(onParsed, { kind, text, language });
    void drainQueue();
    return () => void waiting.delete(onParsed);
  }, [kind, text, language]);
  return parsed;
}
