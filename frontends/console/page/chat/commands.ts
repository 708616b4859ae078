import { toError } from "../../../../base/errors.ts";
import { TURN_IS_RUNNING } from "../../../shared/undo-words.ts";
import { PAGE_COMMANDS } from "../../page-commands.ts";
import { api } from "../data/client.ts";
import { chat } from "../data/live.ts";
import { linkTo } from "../data/route.ts";

export type OnUndo = (checkpoint?: number) => void;

function undo(rest: string, onUndo: OnUndo): void {
  if (!/^\d{0,15}$/.test(rest)) {
    const message = "/undo takes only a checkpoint's number, as in `/undo 3`. Its dialog has the other choices.";
    throw toError({ code: "usage", message });
  }
  if (chat.value?.running) throw toError(TURN_IS_RUNNING);
  onUndo(rest ? Number(rest) : undefined);
}

/** Runs `text` if it is one of the page's commands, and returns whether it was. */
export async function runPageCommand(text: string, onUndo: OnUndo): Promise<boolean> {
  const [, typed, rest = ""] = /^\/(\S+)\s*(.*)$/s.exec(text) ?? [];
  const name = PAGE_COMMANDS.find((command) => command.name === typed)?.name;
  if (name === undefined) return false;
  if (name === "undo") undo(rest, onUndo);
  else if (rest) throw toError({ code: "usage", message: `/${name} takes nothing after it. Send it alone.` });
  else if (name === "compact") await api("POST /api/compact", {});
  else location.assign(linkTo(name));
  return true;
}
