import { Option } from "commander";
import { THINKING_LEVELS } from "../../../app/options.ts";
import { dollarAmount, repeated, wholeNumber } from "../../shared/command-line/arguments.ts";

const splitNames = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

export const createAgentOptions = (): Option[] =>
  [
    new Option("--model <id>", "a name from `rho models`, or a short one like claude-sonnet"),
    new Option("--runtime <agent>", "drive another agent: claude, codex, pi or a command"),
    new Option("--base-url <url>", "an OpenAI-compatible endpoint that serves that model"),
    new Option("--api-key <key>", "the model's key, if the environment has none"),
    new Option("--fallback-model <id>", "takes over when the model keeps failing"),
    new Option("--thinking <level>", "how much the model thinks").choices(THINKING_LEVELS),
    new Option("--show-thinking", "print its thinking, on stderr"),
    new Option("--budget-tokens <n>", "the most tokens that this run may use").argParser(wholeNumber),
    new Option("--budget-usd <n>", "the most dollars that this run may spend").argParser(dollarAmount),
    new Option("--daily-tokens <n>", "the most tokens that all of today's runs may use").argParser(wholeNumber),
    new Option("--daily-usd <n>", "the most dollars that today's runs may spend, or none (default: 25)").argParser(
      dollarAmount,
    ),
    new Option("--prompt-file <file>", "read the prompt from a file, or with - from stdin"),
    new Option("--attach <file>", "add a picture or a PDF to the first prompt; it can be repeated").argParser(repeated),
    new Option("--system-append <text>", "add to the system prompt"),
    new Option("--tools <names>", "the only tools that it gets, with commas between").argParser(splitNames),
    new Option("--resume <id|file>", "carry on a session; `rho sessions` lists them").conflicts("continue"),
    new Option("--continue", "carry on this project's latest session"),
    new Option("--plain", "with no prompt, a line REPL in place of the terminal interface"),
    new Option("--output-format <format>", "text for people, or a JSON event on each line")
      .choices(["text", "stream-json"])
      .conflicts("json"),
  ].map((option) => option.helpGroup("For the agent:"));
