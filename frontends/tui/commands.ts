// The terminal interface's own slash commands, its help and its completions.
import type { CommandInfo, CommandInput } from "../../app/chat/commands.ts";
import type { ChatSession } from "../../app/chat/session.ts";
import type { PastStep } from "../../app/service/agent.ts";
import type { Service } from "../../app/service/service.ts";
import { count } from "../../base/text.ts";
import { readInput } from "../shared/command-line/arguments.ts";
import { type Cli, usage } from "../shared/command-line/cli.ts";
import { listCommands, NOT_IN_CHAT, runCommand } from "../shared/command-line/slash.ts";
import { bold, cyan, dim, indent, joined, lines, paragraphs, type Text, t, table } from "../shared/text.ts";
import { Transcript } from "../shared/transcript.ts";
import { EVERYTHING } from "../shared/views/review.ts";
import { dateTime } from "../shared/words.ts";
import type { Display } from "./display.ts";
import type { Footer } from "./footer.ts";
import type { DraftStore } from "./forms.ts";
import { loadMarkdown } from "./markdown.ts";
import type { AutocompleteItem, SlashCommand } from "./pi-tui.ts";
import { pick } from "./picker.ts";
import type { ProposalCards } from "./proposals.ts";
import { requireScreen } from "./screen-command.ts";

export interface TuiContext {
  service: Service;
  cli: Cli;
  chat: ChatSession;
  display: Display;
  footer: Footer;
  proposals: ProposalCards;
  /** What has been typed into each screen's forms, by the screen's name. */
  screenDrafts: Map<string, DraftStore>;
}

interface Command extends CommandInfo {
  takes?: string;
  /** If absent, the CLI command of the same name runs, except for `/then` and `/quit`, which `runInput` never gets. */
  run?(rest: string, context: TuiContext): Promise<unknown>;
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

export async function showPast(reading: Promise<PastStep[]>, { chat, display }: TuiContext): Promise<void> {
  const [past] = await Promise.all([reading, loadMarkdown()]);
  if (past.length > 0) display.print(dim(`Carrying on session ${chat.sessionId}.`), true);
  display.log.open(Transcript.of(past));
  display.redraw();
}

async function pickModel({ service, display }: TuiContext): Promise<string | undefined> {
  const { models } = await service.models.list({});
  if (models.length === 0) throw usage("No model has a key yet.", "/login stores one. /model NAME names one.");
  const options = models.map(({ name, price }) => ({
    value: name,
    label: name,
    detail: price ? `$${+price.input.toFixed(4)} in, $${+price.output.toFixed(4)} out, for 1M tokens` : undefined,
  }));
  return pick(display, "Models", options);
}

async function changeModel(given: string, context: TuiContext): Promise<void> {
  const name = given || (await pickModel(context));
  if (name && !context.cli.signal.aborted) await context.chat.useModel(name);
}

async function resume(given: string, context: TuiContext): Promise<void> {
  const { project, secrets } = context.service;
  const { listProjectSessions } = await import("../../app/project/sessions.ts");
  const sessions = given ? [] : listProjectSessions(project, { words: [], last: 200 }).sessions;
  const options = sessions.map(({ id, title, updatedAt, messages }) => ({
    value: id,
    label: secrets.redact(title) || id,
    detail: `${dateTime(updatedAt)}, ${count(messages, "message")}`,
  }));
  const id = given || (await pick(context.display, "Sessions", options));
  if (id) await showPast(context.chat.openSession(id), context);
}

async function openScreen(rest: string, { service, cli, display, screenDrafts }: TuiContext): Promise<void> {
  const [, given, json] = /^(\S*)\s*(.*)$/s.exec(rest) ?? [];
  const screens = service.screens.list();
  const options = screens.map(({ name, description }) => ({ value: name, label: name, detail: description }));
  if (!given && options.length === 0) return runCommand(cli, "screen");
  const name = given || (await pick(display, "Screens", options));
  if (!name) return;
  const screen = requireScreen(screens, name);
  const input = json ? await readInput(json, cli) : undefined;
  const [{ ScreenPage }] = await Promise.all([import("./screen.ts"), loadMarkdown()]);
  const typed = screenDrafts.get(screen.name) ?? { drafts: [] };
  screenDrafts.set(screen.name, typed);
  display.open(new ScreenPage(service.screens, display, screen, input, typed));
}

async function showCapabilities(_: string, { service, cli, display }: TuiContext): Promise<void> {
  const rows = service.tools
    .capabilities()
    .map(({ name, tools }) => [bold(name), tools.join(", ") || dim("no tools of its own")]);
  display.print(lines("Trusted capabilities, and their tools:", indent(table(rows)), ""));
  await runCommand(cli, "status");
}

async function showBudget(_: string, { cli, display, footer }: TuiContext): Promise<void> {
  await runCommand(cli, "usage", "--days 1");
  display.print(t`So far: ${joined(", ", footer.run)}.`);
}

/** `/review NAME` opens one plugin's page, on which it can be decided alone. Flags go to the CLI's `rho review`. */
async function review(rest: string, { service, cli, proposals }: TuiContext): Promise<void> {
  const waiting = service.generations.status().proposal?.plugins ?? [];
  if (rest && !waiting.includes(rest)) await runCommand(cli, "review", rest);
  else proposals.read(await service.proposals.review(), { plugin: rest || undefined, extras: EVERYTHING });
}

/** `/undo [N]` shows the plan on a page. Any other arguments go to the CLI's `rho undo`. */
const undo: Command["run"] = (rest, { service, cli, chat, display }) =>
  chat.whileUndoing(async () => {
    if (!/^\d{0,15}$/.test(rest)) return runCommand(cli, "undo", rest);
    const { undoWithPage } = await import("./undo.ts");
    await undoWithPage(service, display, rest ? Number(rest) : undefined, cli.signal);
  });

async function compact(rest: string, { cli, chat }: TuiContext): Promise<void> {
  if (rest) throw usage("/compact takes nothing after it.", "Send it alone.");
  await chat.compact(cli.signal);
}

async function clear(_: string, { chat, display }: TuiContext): Promise<void> {
  await chat.openSession(undefined);
  display.print(dim("This is a new session. /resume goes back to an earlier one."));
}

const TUI_COMMANDS: Command[] = [
  { name: "help", description: "keys and commands", run: showHelp },
  { name: "review", description: "read the proposal or one plugin's change, and answer it", run: review },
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
  { name: "model", takes: "[NAME]", description: "change the model", run: changeModel },
  { name: "budget", description: "what is spent, against the limits", run: showBudget },
  { name: "compact", description: "summarize the conversation so far", run: compact },
  { name: "then", takes: "TEXT", description: "queue a prompt for when the agent is done" },
  { name: "resume", takes: "[ID]", description: "carry on another session", run: resume },
  { name: "clear", description: "start a new session", run: clear },
  { name: "quit", description: "leave rho" },
];

export const builtInCommands = (cli: Cli): CommandInfo[] => [...TUI_COMMANDS, ...listCommands(cli)];

/** Groups the commands that `/help` and completion offer. */
function groupCommands({ chat }: TuiContext): Record<"own" | "general" | "prompts" | "screens", Command[]> {
  const { builtIn, ...others } = chat.commands.list();
  const hidden = new Set([...TUI_COMMANDS.map(({ name }) => name), ...NOT_IN_CHAT, "exit"]);
  return { own: TUI_COMMANDS, general: builtIn.filter(({ name }) => !hidden.has(name)), ...others };
}

async function showHelp(rest: string, context: TuiContext): Promise<void> {
  if (rest) return runCommand(context.cli, "help", rest);
  const { own, general, prompts, screens } = groupCommands(context);
  const listed = (title: string, commands: Command[]): Text | false =>
    commands.length > 0 &&
    lines(
      bold(title),
      indent(table(commands.map((one) => [joined(" ", cyan(`/${one.name}`), one.takes), one.description]))),
    );
  context.display.print(
    paragraphs(
      lines(bold("Keys"), indent(table(KEYS.map(([key, does]) => [cyan(key), does])))),
      listed("Commands", own),
      listed("Screens", screens),
      listed("This project's prompts", prompts),
      lines(
        bold("rho's other commands, which /help NAME describes"),
        indent(general.map(({ name }) => `/${name}`).join(" ")),
      ),
    ),
  );
}

export async function runInput({ kind, name, rest }: CommandInput, context: TuiContext): Promise<void> {
  if (kind === "screen") return openScreen(`${name} ${rest}`, context);
  const own = TUI_COMMANDS.find((one) => one.name === (name === "approve" && !rest ? "review" : name));
  await (own?.run ? own.run(rest, context) : runCommand(context.cli, name, rest));
}

export function completions(context: TuiContext): SlashCommand[] {
  const { service } = context;
  const tools = async () => service.tools.list().tools;
  const plugins = async () => service.generations.status().plugins;
  const sources = new Map<string, () => Promise<{ name: string; description?: string }[]>>([
    ["call", tools],
    ["try", tools],
    ["screen", async () => service.screens.list()],
    ["model", async () => (await service.models.list({})).models],
    ...["show", "logs", "test", "restore", "enable", "disable"].map((name) => [name, plugins] as const),
  ]);
  const completeArgument = async (command: string, start: string): Promise<AutocompleteItem[]> => {
    const all =
      (await sources
        .get(command)?.()
        .catch(() => undefined)) ?? [];
    if (all.some(({ name }) => name === start)) return []; // The name is complete, so Enter should send it.
    const found = all.filter(({ name }) => name.startsWith(start) || name.includes(`/${start}`));
    return found.map(({ name, description }) => ({ value: name, label: name, description }));
  };
  return Object.values(groupCommands(context))
    .flat()
    .map(({ name, description }) => ({
      name,
      description,
      getArgumentCompletions: (start) => completeArgument(name, start),
    }));
}
