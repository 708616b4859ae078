// Makes a double click, a double Enter or a held Enter count once, for every control of the page. The first press often
// redraws the page, so the second could hit a different button, such as the next row's Delete.
import type { JSX } from "preact";
import { Store, useStore } from "../data/store.ts";

/** How long a control ignores presses: longer than a double click, and than a person's reaction time. */
export const ARMING_MS = 600;
const CONTROLS = "button, a, summary, input[type=checkbox]";
const PRESSING_KEYS = ["Enter", " ", "Escape"];

type Press = { x: number; y: number } | "key";

/** The latest press, unless the person has typed or scrolled since. */
let latest: Press | undefined;
/** The same as `latest`, but cleared after `ARMING_MS`. While it is set, a second press is ignored. */
const recent = new Store<Press | undefined>(undefined);
let timer: ReturnType<typeof setTimeout> | undefined;

function recordPress(press: Press | undefined): void {
  latest = press;
  if (recent.value !== press) recent.set(press);
  clearTimeout(timer);
  if (press) timer = setTimeout(() => recent.set(undefined), ARMING_MS);
}

/** Call this when an action finishes, so that repeats are ignored for `ARMING_MS` after its result appears too. */
export const restartRepeatWait = (): void => recordPress(latest);

/** Records a key press that acts without a click, such as Enter in the message box. */
export const noteKeyPress = (): void => recordPress("key");

function swallow(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}

export function ignoreRepeats(): void {
  let keyTarget: EventTarget | null = null;
  const onClick = (event: MouseEvent): void => {
    if (!(event.target instanceof Element && event.target.closest(CONTROLS))) return;
    const isByKey = event.detail === 0;
    // `detail > 1` means that the system saw a double click, even if the clicks were over `ARMING_MS` apart.
    if (isByKey ? recent.value === "key" : event.detail > 1) swallow(event);
    recordPress(isByKey ? "key" : { x: event.clientX, y: event.clientY });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const { key, repeat, target } = event;
    if (!repeat) keyTarget = target;
    if (!PRESSING_KEYS.includes(key)) recordPress(undefined);
    else if (key === "Enter" && recent.value === "key") {
      swallow(event);
      restartRepeatWait();
    } else if (key !== " " && repeat && !(target === keyTarget && target instanceof HTMLTextAreaElement))
      swallow(event);
  };
  document.addEventListener("click", onClick, true);
  document.addEventListener("keydown", onKeyDown, true);
  for (const name of ["beforeinput", "wheel"]) addEventListener(name, () => recordPress(undefined), { passive: true });
}

/** An invisible square over the latest click, which blocks a second. A modal dialog sits above it, so needs its own. */
export function ClickCover(): JSX.Element | null {
  const press = useStore(recent);
  if (typeof press !== "object") return null;
  const absorb = (event: Event): void => {
    event.preventDefault(); // The focus stays where the first click put it.
    restartRepeatWait();
  };
  return (
    <span class="cover" aria-hidden="true" style={{ left: `${press.x}px`, top: `${press.y}px` }} onMouseDown={absorb} />
  );
}
