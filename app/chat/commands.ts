// Decides what a typed line is: a prompt, a command or a screen.
import { RhoError } from "../../base/errors.ts";
import type { Service } from "../service/service.ts";

export interface Message {
  /** As the person wrote it, such as `/review src`. */
  typed: string;
  /** What the model is to read. */
  text: string;
  /** During a turn, the model reads it only when it would otherwise stop. */
  isFollowUp?: boolean;
}

export interface CommandInfo {
  name: string;
  description: string;
}

/** What a front end can do with a slash, besides running the project's prompts. */
export interface FrontEndCommands {
  /** The commands that it runs itself. */
  builtIn?(): readonly CommandInfo[];
  /** The screens that it opens by name. */
  screens?(): CommandInfo[];
}

type Prompts = Pick<Service["agent"], "slashCommands" | "expandSlashCommand">;

/** `/NAME REST`, for the front end to run. */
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

  /** Each name goes to the first group that has it, so that no repository or plugin can take over /approve. */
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

  /** Says what kind of line has this name after its slash, if any has. */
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
    throw usage(
      `There is no command /${name}.`,
      "Check its spelling. If this is a prompt, start it with another word.",
    );
  }

  /** The same, where only a prompt will do. */
  parsePrompt(line: string): Message {
    const input = this.parse(line);
    if (input.kind === "prompt") return input;
    throw usage(`/${input.name} can't be sent to the agent.`, "Run it by itself, when the agent is done.");
  }

  /** Replaces the name of a project's prompt with its text. Any other text stays as it is, as it may be a file's. */
  expand(typed: string): Message {
    return { typed, text: this.#agent.expandSlashCommand(typed) ?? typed };
  }
}
