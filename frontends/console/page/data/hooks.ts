import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Failure } from "../../../../base/errors.ts";
import type { Routes } from "../../api.ts";
import { ARMING_MS, restartRepeatWait } from "../ui/repeats.tsx";
import { api, toPageFailure } from "./client.ts";
import { activity, chat, connection, status } from "./live.ts";
import { useStore } from "./store.ts";
import { toasts } from "./toasts.ts";

/** Below this width, toasts float over the page instead of sitting in the side bar. It must match shell.css. */
const TOASTS_OVERLAY = "(width < 760px)";
const REFRESH_MS = 1000;
/** Calls in other processes send no event, so pages also refresh this often. */
const POLL_MS = 15_000;

export interface Loaded<T> {
  data?: T;
  error?: Failure;
  reload(): void;
}

/** Fetches a route. Changing `version` refetches and shows the old data meanwhile; changing `input` clears it first. */
export function useApi<Route extends keyof Routes & `GET ${string}`>(
  route: Route,
  input: Routes[Route][0],
  version?: unknown,
): Loaded<Routes[Route][1]> {
  const key = JSON.stringify([route, input]);
  const [response, setResponse] = useState<{ key: string; data?: Routes[Route][1]; error?: Failure }>();
  const [attempt, setAttempt] = useState(0);
  const isLive = useStore(connection) === "live";
  useEffect(() => {
    const superseded = new AbortController();
    const settle = (outcome: object): void => void (superseded.signal.aborted || setResponse({ key, ...outcome }));
    if (isLive || response?.key !== key) {
      api(route, input, superseded.signal).then(
        (data) => settle({ data }),
        (error) => settle({ error: toPageFailure(error) }),
      );
    }
    return () => superseded.abort();
  }, [key, version, attempt, isLive]);
  return { ...(response?.key === key && response), reload: () => setAttempt(attempt + 1) };
}

export interface Action {
  busy: boolean;
  error?: Failure;
  /** Runs `work`, unless earlier work is still running. */
  run(work: () => Promise<unknown>): Promise<void>;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  const isRunning = useRef(false);
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    const error = await work().then(() => undefined, toPageFailure);
    isRunning.current = false;
    setState({ busy: false, error });
    restartRepeatWait();
  }
  return { ...state, run };
}

/** Returns false for `ARMING_MS` after `subject` changes. Disable a button meanwhile, so a late click can't hit it. */
export function useArmed(subject: unknown): boolean {
  const [armed, setArmed] = useState<{ subject: unknown }>();
  useLayoutEffect(() => {
    setArmed(undefined); // Otherwise a subject that changes back would be armed at once.
    const timer = setTimeout(() => setArmed({ subject }), ARMING_MS);
    return () => clearTimeout(timer);
  }, [subject]);
  return armed !== undefined && armed.subject === subject;
}

/** Returns a key that changes when a banner or a floating toast comes or goes, as that moves or uncovers buttons. */
function useBannerKey(): string {
  const banners = [useStore(chat)?.questions[0]?.id, useStore(status)?.safeMode, useStore(connection)];
  const { length } = useStore(toasts);
  return JSON.stringify([banners, matchMedia(TOASTS_OVERLAY).matches && length]);
}

/** Returns false for `ARMING_MS` after the first render, and after a banner shifts the page. */
export const useSteady = (): boolean => useArmed(useBannerKey());

/** Returns true for `ARMING_MS` after `layout` changes or a banner shifts the page, but not on the first render. */
export function useJustMoved(layout: string): boolean {
  const now = useBannerKey() + layout;
  const first = useRef<string | undefined>(now);
  if (first.current !== now) first.current = undefined;
  return !useArmed(now) && first.current === undefined;
}

/** Returns a `version` for `useApi` that changes after calls end, at most once every `REFRESH_MS`. */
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

export function useDebounced(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), 200);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}
