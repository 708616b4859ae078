import type { ComponentChildren, JSX } from "preact";
import type { Tone } from "../format.ts";
import { type IconName, Mark } from "../ui/icon.tsx";
import type { Parent } from "../ui/parts.tsx";

type PointProps = { tone: Tone; icon?: IconName; detail?: ComponentChildren } & Parent;

/** One finding of a review: an icon (by default a tick or a dot), a line of text, and details under it. */
export const Point = ({ tone, icon, detail, children }: PointProps): JSX.Element => (
  <div class="point">
    <Mark tone={tone} icon={icon ?? (tone === "good" ? "check" : "dot")} />
    <div class="grow stack close">
      <div>{children}</div>
      {detail}
    </div>
  </div>
);
