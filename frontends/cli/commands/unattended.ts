import { InvalidArgumentError, Option } from "commander";
import type { LoopRequest, ResearchRequest } from "../../../app/service/unattended.ts";
import { wholeNumber } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";

type ResearchFlags = Omit<ResearchRequest, "sleepMs" | "benchmarkTimeoutMs"> &
  Record<"sleep" | "benchmarkTimeout", number>;

const AGENT_FLAGS_HINT =
  "\nIt takes the agent's flags too, such as --model, --budget-usd and --output-format: see `rho --help`.";

function seconds(text: string): number {
  if (/^(\d{1,6}(\.\d*)?|\.\d+)$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number of seconds.");
}

function positiveSeconds(text: string): number {
  if (seconds(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give more than 0 seconds.");
}

function nonEmptyText(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError("It is empty.");
}

export const unattendedCommands: Commands = (program, cli) => {
  program
    .command("loop")
    .description("let the agent work through a plan, or write one")
    .argument("[goal]", "what the plan is for, or what to mind in each iteration")
    .addOption(
      new Option("--mode <mode>", "do the plan's items, or only write the plan")
        .choices(["plan", "build"])
        .default("build"),
    )
    .option("--plan <file>", "the plan", nonEmptyText, "IMPLEMENTATION_PLAN.md")
    .option("--max-iterations <n>", "the most iterations of this run", wholeNumber, 50)
    .addHelpText("after", AGENT_FLAGS_HINT)
    .action(async (goal: string | undefined, flags: LoopRequest) => {
      await (await import("../unattended/run.ts")).loop(cli, { ...flags, goal });
    });
  program
    .command("autoresearch")
    .description("let the agent improve a metric: commit each gain, and undo the rest")
    .requiredOption("--benchmark <command>", "measures the metric", nonEmptyText)
    .requiredOption("--metric <name>", "what it measures", nonEmptyText)
    .addOption(new Option("--direction <way>", "which is better").choices(["lower", "higher"]).default("lower"))
    .option("--metric-regex <regex>", "captures the number in its output (default: its time is the metric)")
    .option("--checks <command>", "must pass before a change is measured", nonEmptyText)
    .option("--objective <text>", "what the agent should aim for, and mind")
    .option("--max-iterations <n>", "the most experiments of this run", wholeNumber, 50)
    .option("--sleep <seconds>", "the pause between experiments", seconds, 5)
    .option("--benchmark-timeout <seconds>", "the longest that one run of the benchmark may take", positiveSeconds, 300)
    .addHelpText("after", AGENT_FLAGS_HINT)
    .action(async ({ sleep, benchmarkTimeout, ...flags }: ResearchFlags) => {
      const request = { ...flags, sleepMs: sleep * 1000, benchmarkTimeoutMs: benchmarkTimeout * 1000 };
      await (await import("../unattended/run.ts")).autoresearch(cli, request);
    });
};
