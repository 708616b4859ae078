import type { JSX } from "preact";
import type { Tone } from "../format.ts";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z";
const SHIELD = "M8 1.75 2.75 3.5v4.2c0 3 2 5.2 5.25 6.55 3.25-1.35 5.25-3.55 5.25-6.55V3.5Z";

/** Each icon is an SVG path, stroked on a 16 by 16 grid. */
const PATHS = {
  review: `${SHIELD}M5.8 8l1.6 1.6 2.9-3.2`,
  shield: SHIELD,
  chat: "M2.25 4a1.5 1.5 0 0 1 1.5-1.5h8.5a1.5 1.5 0 0 1 1.5 1.5v5.5a1.5 1.5 0 0 1-1.5 1.5H7.5l-3 2.75V11h-.75a1.5 1.5 0 0 1-1.5-1.5Z",
  generations: "M8 2 1.75 5.25 8 8.5l6.25-3.25ZM1.75 8.25 8 11.5l6.25-3.25M1.75 11.25 8 14.5l6.25-3.25",
  plugins: "M8 1.75 2.5 4.75v6.5l5.5 3 5.5-3v-6.5ZM2.7 4.9 8 7.8l5.3-2.9M8 7.8V14",
  audit: "M5.75 4h8M5.75 8h8M5.75 12h8M2.5 4h.01M2.5 8h.01M2.5 12h.01",
  spending: "M2 13.75h12M4 11V8M8 11V2.75M12 11V5.5",
  screen:
    "M2 4a1.5 1.5 0 0 1 1.5-1.5h9A1.5 1.5 0 0 1 14 4v8a1.5 1.5 0 0 1-1.5 1.5h-9A1.5 1.5 0 0 1 2 12ZM2 6h12M6 6v7.5",
  tool: "M3 4.5 6.5 8 3 11.5M8.5 12H13",
  check: "M3.25 8.5l3 3 6.5-7",
  good: `${RING}M5.5 8.2l1.75 1.75L10.6 6.2`,
  bad: `${RING}M6 6l4 4M10 6l-4 4`,
  info: `${RING}M8 7.5V11M8 5h.01`,
  warn: "M7.1 2.6 1.8 12a1 1 0 0 0 .9 1.5h10.6a1 1 0 0 0 .9-1.5L8.9 2.6a1.03 1.03 0 0 0-1.8 0ZM8 6.25v2.75M8 11.25h.01",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  dot: "M8 7.25a.75.75 0 1 0 0 1.5.75.75 0 0 0 0-1.5Z",
  alert: "M8 3.5v5.5M8 12.25h.01",
  question: "M5.5 5.75a2.5 2.5 0 1 1 3.9 2.07C8.6 8.35 8 8.75 8 9.6M8 12.5h.01",
  differs: "M3 6h10M3 10h10M10.5 2.75l-5 10.5",
  chevron: "M6 3.75 10.25 8 6 12.25",
  undo: "M5.5 3 2.5 6l3 3M2.5 6h7.25a3.5 3.5 0 0 1 0 7H7",
  refresh: "M13.25 8a5.25 5.25 0 1 1-1.7-3.87L13.25 5.75M13.25 2.5v3.25H10",
  send: "M8 13V3.25M3.75 7.5 8 3.25l4.25 4.25",
  stop: "M4.5 4.5h7v7h-7Z",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  lock: "M3.5 7.25h9v6.5h-9ZM5.25 7.25V5a2.75 2.75 0 0 1 5.5 0v2.25",
  system: "M2 3h12v8H2ZM5.5 13.75h5",
  light:
    "M8 5.25a2.75 2.75 0 1 0 0 5.5 2.75 2.75 0 0 0 0-5.5ZM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  dark: "M13.5 9.5A5.75 5.75 0 0 1 6.5 2.5a5.75 5.75 0 1 0 7 7Z",
};

export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }): JSX.Element => (
  <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);

export const Mark = ({ tone, icon }: { tone: Tone; icon: IconName }): JSX.Element => (
  <span class={`mark ${tone}`}>
    <Icon name={icon} />
  </span>
);
