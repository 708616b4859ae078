// The chat's own slash commands. They come before the project's, so that no repository can redefine /undo.
import { TURN_IS_RUNNING } from "../../../shared/undo-words.ts";
import { api, Refusal } from "../data/client.ts";
import { chat } from "../data/live.ts";
import { linkTo } from "../data/route.ts";

/** Opens the undo's dialog. */
export type OnUndo = (checkpoint?: number) => void;

interface Command {
  name: string;
  description: string;
  run(rest: string, onUndo: OnUndo): unknown;
}

function undo(rest: string, onUndo: OnUndo): void {
  if (!/^\d{0,15}$/.test(rest)) {
    const message = "/undo takes only a checkpoint's number, as in `/undo 3`. Its dialog has the other choices.";
    throw new Refusal({ code: "usage", message });
  }
  if (chat.value?.running) throw new Refusal(TURN_IS_RUNNING);
  onUndo(rest ? Number(rest) : undefined);
}

export const OWN_COMMANDS: Command[] = [
  {
    name: "compact",
    description: "Sums the conversation up, to make room",
    run: () => api("POST /api/compact", {}),
  },
  { name: "undo", description: "Puts the files back to before the latest turn, or checkpoint N", run: undo },
  {
    name: "checkpoints",
    description: "Lists the points that the files can go back to",
    run: () => location.assign(linkTo("checkpoints")),
  },
];

/** False if the text is no such command. */
export async function runOwnCommand(text: string, onUndo: OnUndo): Promise<boolean> {
  const [, name, rest = ""] = /^\/(\S+)\s*(.*)$/s.exec(text) ?? [];
  const command = OWN_COMMANDS.find((one) => one.name === name);
  if (command && command.run !== undo && rest) {
    throw new Refusal({ code: "usage", message: `/${name} takes nothing after it. Send it alone.` });
  }
  await command?.run(rest, onUndo);
  return command !== undefined;
}
