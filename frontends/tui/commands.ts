// What can follow a slash: the interface's own commands, then rho's, the project's prompts, and last the screens.
// That order settles a name that two of them have, so no repository or plugin can take /approve.
import type { App } from "../../app/app.ts";
import { compact, conversationOf, openSession, useModel } from "../../app/chat/chat.ts";
import { screensOf } from "../../app/service/screens.ts";
import { toError } from "../../base/errors.ts";
import { readInput } from "../shared/command-line/arguments.ts";
import { type Cli, usage } from "../shared/command-line/cli.ts";
import { NOT_IN_REPL, runCommand } from "../shared/command-line/slash.ts";
import {
  bold,
  count,
  cyan,
  dateTime,
  dim,
  indent,
  joined,
  lines,
  paragraphs,
  type Text,
  t,
  table,
} from "../shared/text.ts";
import { Transcript } from "../shared/transcript.ts";
import { TURN_IS_RUNNING } from "../shared/undo-words.ts";
import type { Display } from "./display.ts";
import type { Footer } from "./footer.ts";
import type { Typed } from "./forms.ts";
import type { AutocompleteItem, SlashCommand } from "./kit.ts";
import { loadMarkdown } from "./markdown.ts";
import { pick } from "./picker.ts";
import type { Proposals } from "./proposals.ts";
import { screenNamed } from "./screen-command.ts";

export interface Parts {
  app: App;
  cli: Cli;
  display: Display;
  footer: Footer;
  proposals: Proposals;
  isTurnRunning(): boolean;
  /** By the screen's name. */
  typedInScreens: Map<string, Typed>;
}

interface Command {
  name: string;
  takes?: string;
  description: string;
  /** Without it, the line is rho's own command, or is dealt with before it gets here. */
  run?(rest: string, parts: Parts): Promise<unknown>;
}

const KEYS = [
  ["Enter", "sends. While the agent works, it steers."],
  ["Ctrl-J, Shift-Enter", "a new line. So does \\ and then Enter."],
  ["↑ ↓, Tab", "history, and completion of commands and paths"],
  ["Esc", "stops the agent or a command"],
  ["Shift-Tab", "goes to the card that waits for an answer"],
  ["Ctrl-O", "unfolds and folds the calls"],
  ["Ctrl-C, Ctrl-D", "clears the line, and quits"],
];

export async function showPast({ app, display }: Parts): Promise<void> {
  const [{ id, past }] = await Promise.all([conversationOf(app), loadMarkdown()]);
  if (past.length > 0) display.print(dim(`Carrying on session ${id}.`), true);
  display.log.open(Transcript.of(app.redact(past)));
  display.redraw();
}

async function chooseModel(given: string, { app, cli, display }: Parts): Promise<void> {
  const { models } = given ? { models: [] } : await app.models.list({});
  if (!given && models.length === 0)
    throw usage("No model has a key yet.", "/login stores one. /model NAME names one.");
  const options = models.map(({ name, price }) => ({
    value: name,
    label: name,
    detail: price ? `$${+price.input.toFixed(4)} in, $${+price.output.toFixed(4)} out, for 1M tokens` : undefined,
  }));
  const name = given || (await pick(display, "Models", options));
  if (name && !cli.signal.aborted) await useModel(app, name);
}

async function resume(given: string, parts: Parts): Promise<void> {
  const { sessionsOf } = await import("../../app/service/sessions.ts");
  const { sessions } = given ? { sessions: [] } : sessionsOf(parts.cli.options, { words: [], last: 200 });
  const options = sessions.map(({ id, title, updatedAt, messages }) => ({
    value: id,
    label: parts.app.redact(title) || id,
    detail: `${dateTime(updatedAt)}, ${count(messages, "message")}`,
  }));
  const id = given || (await pick(parts.display, "Sessions", options));
  if (!id) return;
  await openSession(parts.app, id);
  await showPast(parts);
}

async function openScreen(rest: string, { app, cli, display, typedInScreens }: Parts): Promise<void> {
  const [, given, json] = /^(\S*)\s*(.*)$/s.exec(rest) ?? [];
  const options = screensOf(app).map(({ name, description }) => ({ value: name, label: name, detail: description }));
  if (!given && options.length === 0) return runCommand(app, cli, "/screen");
  const name = given || (await pick(display, "Screens", options));
  if (!name) return;
  const screen = screenNamed(screensOf(app), name);
  const input = json ? await readInput(json, cli) : undefined;
  const [{ ScreenPage }] = await Promise.all([import("./screen.ts"), loadMarkdown()]);
  const typed = typedInScreens.get(screen.name) ?? { drafts: [] };
  typedInScreens.set(screen.name, typed);
  display.open(new ScreenPage(app, display, screen, input, typed));
}

async function showCapabilities(_: string, { app, cli, display }: Parts): Promise<void> {
  const active = new Set((await app.rho.status()).plugins.flatMap(({ tools }) => tools));
  const builtIn = Map.groupBy(
    app.ctx.tools().filter(({ name }) => !active.has(name)),
    ({ owner }) => owner,
  );
  const rows = [...new Set([...app.capabilities, ...builtIn.keys()])].map((owner) => [
    bold(owner),
    builtIn
      .get(owner)
      ?.map(({ name }) => name)
      .join(", ") ?? dim("no tools of its own"),
  ]);
  display.print(lines("Trusted capabilities, and their tools:", indent(table(rows)), ""));
  await runCommand(app, cli, "/status");
}

async function showBudget(_: string, { app, cli, display, footer }: Parts): Promise<void> {
  await runCommand(app, cli, "/usage --days 1");
  display.print(t`So far: ${joined(", ", footer.run)}.`);
}

const review: Command["run"] = (rest, { app, cli, proposals }) =>
  rest ? runCommand(app, cli, `/review ${rest}`) : proposals.review();

/** With flags it is rho's own command, which asks on a card. */
async function undo(rest: string, { app, cli, display, isTurnRunning }: Parts): Promise<void> {
  if (isTurnRunning()) throw toError(TURN_IS_RUNNING);
  if (!/^\d{0,15}$/.test(rest)) return runCommand(app, cli, `/undo ${rest}`);
  const { undoWithPage } = await import("./undo.ts");
  await undoWithPage(app, display, rest ? Number(rest) : undefined, cli.signal);
}

const OWN: Command[] = [
  { name: "help", description: "keys and commands", run: showHelp },
  { name: "review", description: "read the proposal in full, and answer it", run: review },
  { name: "caps", description: "the capabilities and plugins, and their tools", run: showCapabilities },
  { name: "call", takes: "TOOL [JSON]", description: "call a tool" },
  { name: "screen", takes: "[NAME] [JSON]", description: "open a plugin's screen", run: openScreen },
  {
    name: "undo",
    takes: "[N]",
    description: "put the files back to before the latest turn, or checkpoint N",
    run: undo,
  },
  { name: "checkpoints", description: "list the points that the files can go back to" },
  { name: "generations", description: "list the generations, and why each exists" },
  { name: "rollback", takes: "[N]", description: "undo the latest approval, or go back to generation N" },
  { name: "model", takes: "[NAME]", description: "change the model", run: chooseModel },
  { name: "budget", description: "what is spent, against the limits", run: showBudget },
  {
    name: "compact",
    description: "summarize the conversation so far",
    run: (_, { app, cli }) => compact(app, cli.signal),
  },
  { name: "then", takes: "TEXT", description: "queue a prompt for when the agent is done" },
  { name: "resume", takes: "[ID]", description: "carry on another session", run: resume },
  {
    name: "clear",
    description: "start a new session",
    async run(_, { app, display }) {
      await openSession(app, undefined);
      display.print(dim("This is a new session. /resume goes back to an earlier one."));
    },
  },
  { name: "quit", description: "leave rho" },
];

const rhosCommands = (cli: Cli): Command[] =>
  cli.createProgram().commands.map((command) => ({ name: command.name(), description: command.description() }));

/** Each name once, with whoever has the first claim on it. */
function groupsOf({ app, cli }: Parts): Record<"own" | "rhos" | "prompts" | "screens", Command[]> {
  const taken = new Set(["exit"]);
  const free = (commands: Command[]): Command[] => commands.filter(({ name }) => !taken.has(name) && taken.add(name));
  return {
    own: free(OWN),
    rhos: free(rhosCommands(cli)).filter(({ name }) => !NOT_IN_REPL.has(name) && name !== "console"),
    prompts: free(app.slashCommands()),
    screens: free(screensOf(app)),
  };
}

async function showHelp(rest: string, parts: Parts): Promise<void> {
  if (rest) return runCommand(parts.app, parts.cli, `/help ${rest}`);
  const { own, rhos, prompts, screens } = groupsOf(parts);
  const listed = (title: string, commands: Command[]): Text | false =>
    commands.length > 0 &&
    lines(
      bold(title),
      indent(table(commands.map((one) => [joined(" ", cyan(`/${one.name}`), one.takes), one.description]))),
    );
  parts.display.print(
    paragraphs(
      lines(bold("Keys"), indent(table(KEYS.map(([key, does]) => [cyan(key), does])))),
      listed("Commands", own),
      listed("Screens", screens),
      listed("This project's prompts", prompts),
      lines(
        bold("rho's other commands, which /help NAME describes"),
        indent(rhos.map(({ name }) => `/${name}`).join(" ")),
      ),
    ),
  );
}

/** The prompt that a line stands for, if it names one of the project's. */
export const promptFor = (name: string, line: string, parts: Parts): string | undefined =>
  groupsOf(parts).prompts.some((one) => one.name === name.normalize("NFC")) ? parts.app.slashCommand(line) : undefined;

export async function run(name: string, line: string, parts: Parts): Promise<void> {
  const rest = line.slice(name.length + 1).trim();
  const { own, screens } = groupsOf(parts);
  const command = own.find((one) => one.name === (name === "approve" && !rest ? "review" : name));
  if (command?.run) await command.run(rest, parts);
  else if (screens.some((one) => one.name === name)) await openScreen(`${name} ${rest}`, parts);
  else if (rhosCommands(parts.cli).some((one) => one.name === name)) await runCommand(parts.app, parts.cli, line);
  else throw usage(`There is no command /${name}.`, "/help lists them.");
}

export function completions(parts: Parts): SlashCommand[] {
  const { app } = parts;
  const tools = async () => (await app.rho.tools()).tools;
  const plugins = async () => (await app.rho.status()).plugins;
  const sources = new Map<string, () => Promise<{ name: string; description?: string }[]>>([
    ["call", tools],
    ["try", tools],
    ["screen", async () => screensOf(app)],
    ["model", async () => (await app.models.list({})).models],
    ...["show", "logs", "test", "restore", "enable", "disable"].map((name) => [name, plugins] as const),
  ]);
  const starting = async (command: string, start: string): Promise<AutocompleteItem[]> => {
    const all =
      (await sources
        .get(command)?.()
        .catch(() => undefined)) ?? [];
    if (all.some(({ name }) => name === start)) return []; // It is whole, so Enter should send it.
    const found = all.filter(({ name }) => name.startsWith(start) || name.includes(`/${start}`));
    return found.map(({ name, description }) => ({ value: name, label: name, description }));
  };
  return Object.values(groupsOf(parts))
    .flat()
    .map(({ name, description }) => ({ name, description, getArgumentCompletions: (start) => starting(name, start) }));
}
