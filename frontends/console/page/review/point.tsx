import type { ComponentChildren, JSX } from "preact";
import type { Tone } from "../format.ts";
import { Icon, type IconName } from "../ui/icon.tsx";
import type { Parent } from "../ui/parts.tsx";

/** One finding: a mark, a line, and what there is to say under it. */
export const Point = ({
  tone,
  icon,
  detail,
  children,
}: { tone: Tone; icon: IconName; detail?: ComponentChildren } & Parent): JSX.Element => (
  <div class="point">
    <span class={`mark ${tone}`}>
      <Icon name={icon} />
    </span>
    <div class="grow stack close">
      <div>{children}</div>
      {detail}
    </div>
  </div>
);
