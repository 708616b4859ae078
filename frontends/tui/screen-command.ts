import type { Screen } from "../../app/service/screens.ts";
import { RhoError, toError } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import { readInput } from "../shared/command-line/arguments.ts";
import type { Commands } from "../shared/command-line/commands.ts";
import { bold, dim, jsonText, lines, next, paragraphs, type Text, table, yellow } from "../shared/text.ts";

const DEFAULT_COLUMNS = 100;

export function requireScreen(screens: Screen[], name: string): Screen {
  const screen = screens.find((one) => one.name === name);
  if (screen) return screen;
  throw new RhoError("unknown_tool", {
    problem: `There is no screen named ${JSON.stringify(clip(name, 64))}.`,
    remedy: "`rho screen` lists them.",
  });
}

function screensView({ screens }: { screens: Screen[] }): Text {
  if (screens.length === 0)
    return lines("No active plugin has a screen.", next("rho add", "lists those that ship with rho."));
  const rows = screens.map(({ name, plugin, description, paused }) => [
    bold(name),
    dim(plugin),
    lines(description, paused && yellow(paused)),
  ]);
  return paragraphs(
    table(rows),
    next("rho screen NAME", "prints one. In `rho`, /NAME opens it, and its buttons work."),
  );
}

export const screenCommands: Commands = (program, cli) => {
  program
    .command("screen [name]")
    .description("list the plugins' screens, or print one")
    .argument("[json]", "its input, or - to read that from stdin")
    .action(async (name: string | undefined, json: string | undefined) => {
      const input = await readInput(json, cli);
      const service = await cli.service();
      const screens = service.screens.list();
      if (name === undefined) return cli.show({ screens }, screensView);
      const shown = await service.screens.show(requireScreen(screens, name).name, input, { signal: cli.signal });
      if (!shown.ok) throw toError(shown.error);
      const { view, ...result } = shown;
      if (cli.flags.json || !view) return cli.show(result, () => jsonText(result.output, 2));
      const { renderView } = await import("./view.ts");
      cli.terminal.print(await renderView(view, process.stdout.columns || DEFAULT_COLUMNS));
    });
};
