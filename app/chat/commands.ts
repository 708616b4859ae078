// Decides what a typed line is: a prompt, a command, or a screen (a plugin's tool that shows a view).
import { RhoError } from "../../base/errors.ts";
import type { Service } from "../service/service.ts";

export interface Message {
  /** The line as the person typed it, such as `/review src`. */
  typed: string;
  /** The text that the model reads, with any slash command expanded. */
  text: string;
  /** Set by `/then`: the agent reads the message once it has finished, instead of at its next step. */
  isFollowUp?: boolean;
}

export interface CommandInfo {
  name: string;
  description: string;
}

/** The slash commands that a front end offers, besides the project's own prompts. */
export interface FrontEndCommands {
  builtIn?(): readonly CommandInfo[];
  screens?(): CommandInfo[];
}

type Prompts = Pick<Service["agent"], "slashCommands" | "expandSlashCommand">;

/** A `/NAME REST` line that the front end runs. */
export interface CommandInput {
  kind: "command" | "screen";
  name: string;
  rest: string;
}

type Input = ({ kind: "prompt" } & Message) | CommandInput;

const usage = (problem: string, remedy?: string): RhoError => new RhoError("usage", { problem, remedy });

/** Splits `/NAME REST`. A path such as /usr/bin is not a command. */
export function splitCommand(line: string): { name: string; rest: string } | undefined {
  const [, name, rest = ""] = /^\/([^\s/]+)(?:\s+(.*))?$/s.exec(line.trim()) ?? [];
  return name === undefined ? undefined : { name: name.normalize("NFC"), rest };
}

export class SlashCommands {
  readonly #agent: Prompts;
  readonly #frontEnd: FrontEndCommands;

  constructor(agent: Prompts, frontEnd: FrontEndCommands) {
    this.#agent = agent;
    this.#frontEnd = frontEnd;
  }

  /** If names clash, the earlier group wins, so that no repository or plugin can take over /approve. */
  list(): Record<"builtIn" | "prompts" | "screens", CommandInfo[]> {
    const taken = new Set(["then"]);
    const claim = (commands: readonly CommandInfo[] = []): CommandInfo[] =>
      commands.filter(({ name }) => !taken.has(name) && taken.add(name));
    return {
      builtIn: claim(this.#frontEnd.builtIn?.()),
      prompts: claim(this.#agent.slashCommands()),
      screens: claim(this.#frontEnd.screens?.()),
    };
  }

  find(name: string): Input["kind"] | undefined {
    const { builtIn, prompts, screens } = this.list();
    const has = (commands: CommandInfo[]): boolean => commands.some((command) => command.name === name);
    if (has(builtIn)) return "command";
    if (has(prompts)) return "prompt";
    return has(screens) ? "screen" : undefined;
  }

  /** Throws `usage` for an unknown name, so that a mistyped command never reaches the model. */
  parse(line: string): Input {
    const command = splitCommand(line);
    if (!command) return { kind: "prompt", typed: line, text: line };
    const { name, rest } = command;
    if (name === "then") {
      if (!rest) throw usage("/then takes the prompt to queue, as in: /then run the tests");
      return { kind: "prompt", ...this.parsePrompt(rest), isFollowUp: true };
    }
    const kind = this.find(name);
    if (kind === "prompt") return { kind, ...this.expand(line) };
    if (kind) return { kind, name, rest };
    const remedy = "Check its spelling. If this is a prompt, start it with another word.";
    throw usage(`There is no command /${name}.`, remedy);
  }

  /** Like `parse`, but throws `usage` for a command or a screen. */
  parsePrompt(line: string): Message {
    const input = this.parse(line);
    if (input.kind === "prompt") return input;
    throw usage(`/${input.name} can't be sent to the agent.`, "Run it by itself, when the agent is done.");
  }

  /** Expands `/NAME` if it is one of the project's prompts. Unlike `parse`, it passes any other text through. */
  expand(typed: string): Message {
    return { typed, text: this.#agent.expandSlashCommand(typed) ?? typed };
  }
}
