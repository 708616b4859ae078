// Boundary: plugin or model -> parser. A few thousand unclosed stars hold a regular expression for minutes, and only
// a worker can be stopped. So no text can freeze the page from which its plugin would be rolled back.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Store } from "../data/store.ts";
import type { Answer, Job, Parsers } from "./worker.ts";

const MAX_PARSE_MS = 1000;
const ADDRESS = "/worker.js";

declare const trustedTypes:
  | { createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(url: string): string } }
  | undefined;

/** The only policy that the server allows, and it gives only this address. */
const SCRIPT =
  typeof trustedTypes === "undefined"
    ? ADDRESS
    : trustedTypes.createPolicy("worker", { createScriptURL: () => ADDRESS }).createScriptURL(ADDRESS);

/** Rises when Markdown has been parsed, as the page then changes its height. */
export const reflows = new Store(0);

/** Each asker's newest job, oldest asker first. */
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
  worker.onmessage = ({ data }: MessageEvent<Answer>) => {
    if (data === "started") timer = setTimeout(giveUp, MAX_PARSE_MS);
    else resolve(data.value);
  };
  // It couldn't be loaded, or the text is nested past what a stack holds.
  worker.onerror = (event) => {
    event.preventDefault();
    giveUp();
  };
  worker.postMessage(job);
  return promise.finally(() => clearTimeout(timer));
}

async function work(): Promise<void> {
  if (isBusy) return;
  isBusy = true;
  for (const [answer, job] of waiting) {
    waiting.delete(answer);
    answer(job, await parse(job));
    if (job.kind === "markdown") reflows.set(reflows.value + 1);
  }
  isBusy = false;
}

interface Parsed<Kind extends Job["kind"]> {
  text: string;
  /** Absent if the text is too much to parse. */
  value?: ReturnType<Parsers[Kind]>;
}

/** The latest answer, which is for an earlier `text` until that for this one comes. An empty text is not parsed. */
export function useParsed<Kind extends Job["kind"]>(
  kind: Kind,
  text: string,
  language?: string,
): Parsed<Kind> | undefined {
  const [parsed, setParsed] = useState<Parsed<Kind>>();
  const answer = useRef((job: Job, value: unknown) => setParsed({ text: job.text, value } as Parsed<Kind>)).current;
  useLayoutEffect(() => {
    if (text) waiting.set(answer, { kind, text, language });
    void work();
    return () => void waiting.delete(answer);
  }, [kind, text, language]);
  return parsed;
}
