import { bold, cyan, dim, Text, t } from "../shared/text.ts";
import { cut, measureWidth, padded } from "../shared/width.ts";
import type { Display } from "./display.ts";
import { BLANK, hints, rule, Scroller } from "./layout.ts";
import { fuzzyFilter, Input, parseKey } from "./pi-tui.ts";

export interface Option {
  value: string;
  label: string;
  detail?: string;
}

/** A page with a list that typing narrows. Resolves to the value that was picked, or to nothing at Esc. */
export function pick(display: Display, title: string, options: Option[]): Promise<string | undefined> {
  const { promise, resolve } = Promise.withResolvers<string | undefined>();
  const filter = new Input({ prompt: "› " });
  filter.focused = true;
  const scroller = new Scroller();
  let found = options;
  let selected = 0;
  display.open({
    closed: () => resolve(undefined),
    press(data) {
      const key = parseKey(data);
      if (key === "up" || key === "down") {
        selected = (selected + found.length + (key === "up" ? -1 : 1)) % found.length || 0;
      } else if (key === "enter") {
        resolve(found[selected]?.value);
        display.close();
      } else {
        filter.handleInput(data);
        found = fuzzyFilter(options, filter.getValue(), ({ label, detail = "" }) => `${label} ${detail}`);
        selected = 0;
      }
    },
    rows(width, height) {
      const room = Math.min(Math.max(0, ...found.map(({ label }) => measureWidth(label))), Math.floor(width * 0.7));
      const list = found.map(({ label, detail }, index) => {
        const name = padded(cut(label, room), room);
        return t`${index === selected ? bold(cyan(t`▸ ${name}`)) : t`  ${name}`}  ${dim(detail)}`;
      });
      const keys = hints(["Type to narrow", "↑ ↓ move", "Enter picks", "Esc goes back"], width);
      return [
        rule(bold(title), width, cyan),
        new Text(filter.render(width)[0] ?? ""),
        BLANK,
        ...scroller.window(list.length > 0 ? list : [dim("  Nothing matches.")], height - keys.length - 4, selected),
        rule("", width, cyan),
        ...keys,
      ];
    },
  });
  return promise;
}
