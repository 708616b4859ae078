import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { invalidInput } from "../../../base/errors.ts";
import { readStdin, readText } from "../../shared/command-line/arguments.ts";
import type { Cli } from "../../shared/command-line/cli.ts";
import { cyan, t } from "../../shared/text.ts";

/** Piped lines that arrive within this time of each other make one prompt. */
const PIPE_GAP_MS = 250;

/** Joins the argument and the text of `--prompt-file`. With JSON output and neither, the prompt is piped stdin. */
export async function readPrompt(cli: Cli, argument: string | undefined): Promise<string | undefined> {
  const { promptFile, directory: cwd = "." } = cli.flags;
  const needsPrompt = !cli.isForPeople && argument === undefined && !process.stdin.isTTY;
  const file = promptFile ?? (needsPrompt ? "-" : undefined);
  if (file === undefined) return argument;
  const { signal } = cli;
  const text = await (file === "-" ? readStdin(cli) : readText(createReadStream(resolve(cwd, file)), file, signal));
  const prompt = [argument, text.replaceAll("\r\n", "\n").trim()].filter(Boolean).join("\n\n");
  if (prompt) return prompt;
  throw invalidInput(`The prompt in ${file === "-" ? "stdin" : file} is empty.`, "Say what the agent should do.");
}

async function* readPipedBursts(signal: AbortSignal): AsyncGenerator<string[]> {
  const reader = createInterface({ input: process.stdin, signal, crlfDelay: Infinity });
  const waiting: string[] = [];
  let isClosed = false;
  let arrived = Promise.withResolvers<void>();
  reader.on("line", (line) => {
    waiting.push(line);
    arrived.resolve();
  });
  reader.on("close", () => {
    isClosed = true;
    arrived.resolve();
  });
  try {
    while (!signal.aborted && (!isClosed || waiting.length > 0)) {
      if (waiting.length === 0) await arrived.promise;
      for (let seen = 0; seen < waiting.length && !isClosed; await sleep(PIPE_GAP_MS)) seen = waiting.length;
      arrived = Promise.withResolvers();
      yield waiting.splice(0);
    }
  } finally {
    reader.close();
  }
}

async function* readTypedBursts(cli: Cli): AsyncGenerator<string[]> {
  for (;;) {
    const pasted = await cli.terminal.questionWithPaste(t`${cyan("rho>")} `, { signal: cli.signal, preface: t`` });
    if (!pasted) return;
    yield pasted;
  }
}

/** Yields prompts and commands. Lines pasted or piped together make one prompt, but a `/command` is split out. */
export async function* readReplInput(cli: Cli, isCommand: (line: string) => boolean): AsyncGenerator<string> {
  for await (const burst of cli.terminal.interactive ? readTypedBursts(cli) : readPipedBursts(cli.signal)) {
    const { signal } = cli;
    const groups: string[][] = [[]];
    for (const line of burst) {
      if (isCommand(line)) groups.push([line], []);
      else groups.at(-1)?.push(line);
    }
    for (const text of groups.map((group) => group.join("\n").trim())) if (text && !signal.aborted) yield text;
  }
}
