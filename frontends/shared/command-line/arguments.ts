// Parses the values of flags and arguments, and reads input from stdin.

import { addAbortSignal, type Readable } from "node:stream";
import { type Command, InvalidArgumentError } from "commander";
import type { Policy } from "../../../app/service/proposals.ts";
import { cancelled } from "../../../base/abort.ts";
import { errorMessage, invalidInput, tooLarge } from "../../../base/errors.ts";
import type { Json } from "../../../base/json.ts";
import { describeJsonLoss } from "../../../base/json-loss.ts";
import { parseKeepingDigits } from "../../../base/numbers.ts";
import { type Cli, usage } from "./cli.ts";

/** Twice the limit on a tool's input, which leaves room for white space. */
const MAX_TEXT_BYTES = 16 * 2 ** 20;

export const POLICIES: Policy[] = ["ask", "same-permissions", "all"];

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

export function portNumber(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a port, from 0 to 65535.");
}

export function dollarAmount(text: string): number {
  if (text === "none") return Number.POSITIVE_INFINITY;
  if (/^\$?(\d{1,9}(\.\d*)?|\.\d+)$/.test(text)) return Number(text.replace("$", ""));
  throw new InvalidArgumentError("Give a number of dollars, such as 2.50, or none.");
}

/** Collects the values of a flag that may be given several times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** Refuses plugins that are named as arguments, or in a list with commas, and shows how to name them. */
export function requireOnlyFlags<Flags extends { only?: string[] }>(flags: Flags, command: Command): Flags {
  const { only = [] } = flags;
  if (command.args.length === 0 && !only.some((name) => name.includes(","))) return flags;
  const names = [...only, ...command.args].flatMap((list) => list.split(",")).map((name) => name.trim());
  // A digest or a reason is no plugin's name.
  const areNames = names.every((name) => /^[\w-]{0,40}$/.test(name) && !/^[\da-f]{12,}$/.test(name));
  const example = (areNames ? names.filter(Boolean) : ["NAME"]).map((name) => ` --only ${name}`).join("");
  const others = areNames ? "" : ` \`rho ${command.name()} --help\` lists the other options.`;
  throw usage("Each plugin needs an --only of its own.", `Run \`rho ${command.name()}${example}\`.${others}`);
}

export async function readText(stream: Readable, name: string, signal: AbortSignal): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of addAbortSignal(signal, stream)) {
    bytes += chunk.length;
    if (bytes > MAX_TEXT_BYTES) throw tooLarge(`${name} holds over 16 MB.`, "Send less.");
    chunks.push(chunk);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw invalidInput(`${name} is not UTF-8 text.`, "Save it as UTF-8.");
  }
}

export async function readStdin({ signal, isRepl }: Cli): Promise<string> {
  if (isRepl) throw usage("A command can't read stdin in here.", "Quit, and run it as `rho COMMAND`.");
  return readText(process.stdin, "stdin", signal);
}

/** Reads a secret from the terminal without showing it, or else from stdin. */
export async function readSecret(cli: Cli, label: string): Promise<string> {
  if (!process.stdin.isTTY) return readStdin(cli);
  const secret = await cli.terminal.secret(`${label} (not shown): `, cli.signal);
  if (secret === undefined) throw cancelled("Nothing was changed.");
  return secret;
}

/** Parses JSON, and refuses a number that would be rounded. `name`, such as "input", is what errors call the value. */
export function parseInput(text: string, name: string, remedy: string): Json {
  let value: unknown;
  try {
    value = parseKeepingDigits(text);
  } catch (error) {
    throw invalidInput(`The ${name} is not JSON: ${errorMessage(error)}.`, remedy);
  }
  const problem = describeJsonLoss(value, name);
  if (problem) throw invalidInput(problem);
  return value as Json;
}

export async function readInput(given: string | undefined, cli: Cli): Promise<Json> {
  const text = given === "-" ? await readStdin(cli) : (given ?? "{}");
  return parseInput(text, "input", `Put it in single quotes, like '{"path": "docs/a.md"}'.`);
}
