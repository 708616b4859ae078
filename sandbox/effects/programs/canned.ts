// Programs that don't really run: those of an example. Also records the ones that do, for replay.ts.
import { basename } from "node:path";
import { byName } from "../../../base/text.ts";
import type { Exit } from "../../confine/job.ts";
import { byteSize } from "../../frames.ts";
import { type Handler, toEffectError } from "../handler.ts";
import type { ExampleRun } from "../kind.ts";
import {
  type Content,
  describeBody,
  measureSpan,
  pathFromRoot,
  type Recorder,
  toBytes,
  toJsonContent,
} from "../recording.ts";
import type { Command, Invocation, OutputStream } from "./command.ts";

/** An example's results. Each key is a program and its arguments, joined by spaces, or a line for the shell. */
export type Given = { commands: Record<string, { code?: number; stdout?: string; stderr?: string }> };

/** What a recording holds for one program. It is stored, so never rename a field. */
export interface Outcome extends Pick<Exit, "code" | "signal">, Record<OutputStream, Content> {
  /** What the plugin wrote to stdin after the program had started. */
  input?: Content;
  /** Set if what happened depended on timing, which no replay can repeat. */
  wasSteered?: true;
}

const quote = (word: string): string => (/^[\w./=:%@+,-]+$/.test(word) ? word : JSON.stringify(word));

/** The key of a recorded command. It is stored, so never reword it. */
export function describeCommand(
  { program, args, isShellLine, cwd = ".", env = {}, stdin }: Command,
  root: string,
): string {
  const names = Object.keys(env).sort(byName);
  const variables = names.map((name) => `${name}=${quote(env[name] ?? "")}`);
  const words = isShellLine ? [program] : [program, ...args].map(quote);
  const folder = pathFromRoot(root, cwd);
  return `run ${[...variables, ...words].join(" ")}${folder === "." ? "" : ` in ${folder}`}${describeBody(stdin)}`;
}

export async function print({ onOutput }: Invocation, { code, signal, ...output }: Outcome): Promise<Exit> {
  for (const stream of ["stdout", "stderr"] as const) {
    const bytes = toBytes(output[stream]);
    if (bytes.length > 0) onOutput(stream, bytes)?.catch(() => undefined);
  }
  return { code, signal };
}

export const runExample =
  (run: ExampleRun<unknown, Given>): Handler<Invocation, Exit> =>
  async (invocation) => {
    const { program, args, isShellLine } = invocation;
    const asked = [program, ...args].join(" ");
    const unquote = (line: string): string => line.replace(/["']/g, "");
    const isLike = (listed: string): boolean =>
      isShellLine ? unquote(listed) === unquote(asked) : listed === [basename(program), ...args].join(" ");
    const { commands } = run.given;
    const found = run.find("commands", commands, asked, commands && asked in commands ? undefined : isLike);
    invocation.onStart(() => {});
    return print(invocation, { code: 0, stdout: "", stderr: "", ...found });
  };

const toContent = (chunks: Buffer[]): Content => toJsonContent(Buffer.concat(chunks));

export const record =
  (handler: Handler<Invocation, Exit>, recorder: Recorder): Handler<Invocation, Exit> =>
  async (invocation, context) => {
    if (!recorder.fits(byteSize(invocation.stdin))) return handler(invocation, context);
    const asked = describeCommand(invocation, recorder.root);
    const seen: Record<OutputStream | "input", Buffer[]> = { stdout: [], stderr: [], input: [] };
    const note = (stream: keyof typeof seen, chunk: Buffer): void => {
      if (recorder.fits(chunk.length)) seen[stream].push(chunk);
    };
    invocation.input?.pause().on("data", (chunk: Buffer) => note("input", chunk));
    const onOutput: Invocation["onOutput"] = (stream, chunk) => {
      note(stream, chunk);
      return invocation.onOutput(stream, chunk);
    };
    // This stands if the call ends before the program does.
    const unfinished: Outcome = { code: 1, stdout: "", stderr: "", wasSteered: true };
    const answer: (typeof recorder.recording.answers)[number] = { asked, value: unfinished };
    if (recorder.fits(asked.length)) recorder.recording.answers.push(answer);
    try {
      const startedAt = performance.now();
      const exit = await handler({ ...invocation, onOutput }, context);
      answer.span = measureSpan(startedAt);
      if (invocation.wasSteered()) return exit;
      const [stdout, stderr, input] = [toContent(seen.stdout), toContent(seen.stderr), toContent(seen.input)];
      answer.value = {
        code: exit.code,
        signal: exit.signal,
        stdout,
        stderr,
        input: input || undefined,
      } satisfies Outcome;
      return exit;
    } catch (error) {
      if (!context.signal.aborted) Object.assign(answer, { value: undefined, error: toEffectError(error) });
      throw error;
    }
  };
