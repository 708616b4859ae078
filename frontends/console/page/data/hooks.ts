import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Failure } from "../../../../base/errors.ts";
import type { Routes } from "../../api.ts";
import { ARMING_MS, restartRepeatWait } from "../ui/repeats.tsx";
import { api, failureOf } from "./client.ts";
import { activity, chat, link, status } from "./live.ts";
import { news } from "./news.ts";
import { useStore } from "./store.ts";

/** As in shell.css. */
const NEWS_COVERS = "(width < 760px)";
const REFRESH_MS = 1000;
/** Other processes' calls send no event. */
const POLL_MS = 15_000;

export interface Loaded<T> {
  data?: T;
  error?: Failure;
  reload(): void;
}

/** When `version` changes, it asks again and keeps the old answer meanwhile. An answer to another input is never given. */
export function useApi<Route extends keyof Routes & `GET ${string}`>(
  route: Route,
  input: Routes[Route][0],
  version?: unknown,
): Loaded<Routes[Route][1]> {
  const key = JSON.stringify([route, input]);
  const [answer, setAnswer] = useState<{ key: string; data?: Routes[Route][1]; error?: Failure }>();
  const [attempt, setAttempt] = useState(0);
  const isLive = useStore(link) === "live";
  useEffect(() => {
    const over = new AbortController();
    const settle = (outcome: object): void => void (over.signal.aborted || setAnswer({ key, ...outcome }));
    if (isLive || answer?.key !== key) {
      api(route, input, over.signal).then(
        (data) => settle({ data }),
        (error) => settle({ error: failureOf(error) }),
      );
    }
    return () => over.abort();
  }, [key, version, attempt, isLive]);
  return { ...(answer?.key === key && answer), reload: () => setAttempt(attempt + 1) };
}

export interface Action {
  busy: boolean;
  error?: Failure;
  /** Does nothing while earlier work runs. */
  run(work: () => Promise<unknown>): Promise<void>;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  const isRunning = useRef(false);
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    const error = await work().then(() => undefined, failureOf);
    isRunning.current = false;
    setState({ busy: false, error });
    restartRepeatWait();
  }
  return { ...state, run };
}

/** False for a moment after `subject` changes, so that a click that was meant for something else decides nothing. */
export function useArmed(subject: unknown): boolean {
  const [armed, setArmed] = useState<{ subject: unknown }>();
  useLayoutEffect(() => {
    setArmed(undefined); // Or a subject that changes back would count as armed.
    const timer = setTimeout(() => setArmed({ subject }), ARMING_MS);
    return () => clearTimeout(timer);
  }, [subject]);
  return armed !== undefined && armed.subject === subject;
}

/** Changes when a banner moves the page, or news that lay over it goes: other buttons are then under the pointer. */
function useBanners(): string {
  const banners = [useStore(chat)?.questions[0]?.id, useStore(status)?.safeMode, useStore(link)];
  const { length } = useStore(news);
  return JSON.stringify([banners, matchMedia(NEWS_COVERS).matches && length]);
}

/** False for a moment at first, and after a banner has moved the page. */
export const useSteady = (): boolean => useArmed(useBanners());

/** True for a moment after `layout` changes or a banner moves the page, but not when it is first drawn. */
export function useJustMoved(layout: string): boolean {
  const now = useBanners() + layout;
  const first = useRef<string | undefined>(now);
  if (first.current !== now) first.current = undefined;
  return !useArmed(now) && first.current === undefined;
}

/** A number that rises soon after calls end, but not with each of a burst. */
export function useActivity(): number {
  const [version, setVersion] = useState(0);
  useEffect(() => {
    let [seen, at] = [activity.value, Date.now()];
    const timer = setInterval(() => {
      if (document.hidden || (seen === activity.value && Date.now() - at < POLL_MS)) return;
      [seen, at] = [activity.value, Date.now()];
      setVersion(at);
    }, REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  return version;
}

/** What was typed, once the typing pauses. */
export function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), 200);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}
