import { cyan, type Text, yellow } from "../shared/text.ts";
import type { Choices } from "./choices.ts";
import type { Page } from "./display.ts";
import { parseKey } from "./kit.ts";
import { byWidth, hints, rule, Scroller, wrap } from "./layout.ts";

/** Once `outdated` says why, the page can still be read, but not answered. */
type ChoicePage = Page & { outdated?: string };

/** A long text to scroll through, with a choice to make below it. `escapeHint` says what Esc does. */
export function createChoicePage(title: Text, text: Text, choices: Choices, escapeHint: string): ChoicePage {
  const scroller = new Scroller();
  const body = byWidth((width) => wrap(text, width));
  const page: ChoicePage = {
    choices,
    press(data) {
      if (!scroller.press(parseKey(data)) && !page.outdated) choices.press(data);
    },
    rows(width, height) {
      const keys = ["↑ ↓ Space scroll", choices.isArmed && "Enter takes the choice", escapeHint];
      const end = page.outdated
        ? wrap(yellow(page.outdated), width, 0)
        : [...choices.rows(width, true), ...hints(keys, width)];
      const shown = scroller.window(body(width), height - end.length - 2);
      return [rule(title, width, cyan), ...shown, rule("", width, cyan), ...end];
    },
  };
  return page;
}
