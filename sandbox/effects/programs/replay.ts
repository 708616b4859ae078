// Replays a call's programs. A command gets its recorded output. A new one runs today, unable to change anything.
import { basename } from "node:path";
import type { Readable } from "node:stream";
import { isDeepStrictEqual } from "node:util";
import { errorCode, errorMessage } from "../../../base/errors.ts";
import type { Exit } from "../../confine/job.ts";
import type { EffectContext, Handler } from "../handler.ts";
import { type Action, type Playback, PROJECT, type Today } from "../playback.ts";
import { type RecordedReply, Recorder, toBytes } from "../recording.ts";
import { listProgramHosts } from "../sockets/permission.ts";
import { describeCommand, type Outcome, print, record } from "./canned.ts";
import type { Invocation } from "./command.ts";
import type { ProgramPermissions } from "./exec.ts";

type ProgramPlayback = Playback<ProgramPermissions>;

const GIT_QUERIES =
  /^(blame|cat-file|check-ignore|describe|diff(-\w+)?|for-each-ref|grep|log|ls-(files|tree)|merge-base|rev-(list|parse)|shortlog|show(-ref)?|status)$/;
const READERS = /^(cat|cmp|comm|cut|diff|du|echo|find|grep|head|jq|ls|nl|rg|sha\d+sum|sort|stat|tail|tr|wc)$/;
/** The options with which `git`, `sort` or `find` do more than print. */
const WRITING_OPTIONS = /^(--output|-(delete|exec|fls|fprint|ok))/;
const FAILS_READ_ONLY = "it fails when it is read-only and has no network";

function onlyPrints([path = "", ...words]: string[]): boolean {
  const name = basename(path);
  if (words.some((word) => WRITING_OPTIONS.test(word) || (name === "sort" && /^-(\w*|-)o/.test(word)))) return false;
  if (name !== "git") return READERS.test(name);
  const subcommand = words.find((word, index) => !word.startsWith("-") && !/^-[cC]$/.test(words[index - 1] ?? ""));
  return GIT_QUERIES.test(subcommand ?? "");
}

/** Whether a command is one of the common ones that only print, or a pipeline of those. */
function isQuery({ program, args, isShellLine }: Invocation): boolean {
  if (!isShellLine) return onlyPrints([program, ...args]);
  if (/[^\w\s"'%+,./:=@^~|-]|\n/.test(program)) return false;
  return program.split("|").every((step) => onlyPrints(step.replace(/["']/g, "").trim().split(/\s+/)));
}

const mayChangeThings = ({ plugin: { permissions } }: ProgramPlayback, invocation: Invocation): boolean =>
  permissions.write.length + listProgramHosts(permissions).length > 0 && !isQuery(invocation);

function toAction(playback: ProgramPlayback, invocation: Invocation, asked: string): Action {
  // Flags in another order are taken for the same command.
  const { flags = [], others = [] } = Object.groupBy(asked.split(" "), (word) =>
    /^-/.test(word) ? "flags" : "others",
  );
  const { permissions } = playback.plugin;
  const [mayChange, net] = [mayChangeThings(playback, invocation), listProgramHosts(permissions)];
  return {
    key: [...others, ...flags.sort()].join(" "),
    words: asked,
    summary: `run ${invocation.names.join(", ")}`,
    changes: mayChange ? "maybe" : "nothing",
    target: PROJECT,
    grants: { write: mayChange ? permissions.write : [], net: mayChange ? net : [] },
    conditions: playback.fileChanges,
  };
}

/** Matches a command's key if a shell would only split it into words, and take the quotes off. */
const PLAIN_WORDS = /^(?:[\w ./=:%@+,-]|'[^']*'|"[^"\\$`]*")+$/;
const MAX_SPLIT_CHARS = 10_000;

function splitWords(key: string): string[] | undefined {
  if (key.length > MAX_SPLIT_CHARS || !PLAIN_WORDS.test(key)) return undefined;
  return key.match(/(?:[^ '"]|'[^']*'|"[^"]*")+/g)?.map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
}

/** Returns the command's key, or that of a recorded one with the same words: as a shell line, or with other quotes. */
function findKey({ bounds, replies }: Playback, invocation: Invocation): string {
  const asked = describeCommand(invocation, bounds.root);
  const words = replies.has(asked) || invocation.stdin?.length ? undefined : splitWords(asked);
  const isLike = (key: string): boolean => key.startsWith("run ") && isDeepStrictEqual(splitWords(key), words);
  return (words && replies.keys().find(isLike)) ?? asked;
}

/** Resolves to whether the plugin writes `expected`. It calls `onMore` if the plugin goes on to write more. */
function expectInput(input: Readable, expected: Buffer, onMore: () => void): Promise<boolean> {
  let rest = expected;
  return new Promise((resolve) => {
    if (rest.length === 0) resolve(true);
    input.on("end", () => resolve(false));
    input.resume().on("data", (chunk: Buffer) => {
      const isSame = chunk.equals(rest.subarray(0, chunk.length));
      rest = rest.subarray(chunk.length);
      if (!isSame) onMore();
      if (!isSame || rest.length === 0) resolve(isSame);
    });
  });
}

async function repeat(playback: Playback, invocation: Invocation, { asked, value }: RecordedReply): Promise<Exit> {
  const outcome = value as Outcome;
  const differ = (): Error => {
    playback.doubted.add("programs");
    return playback.missing(`${asked} with this input`, "command");
  };
  if (outcome.wasSteered) {
    playback.doubted.add("programs");
    throw playback.cannotReplay(`${asked} and then talk to it or stop it`);
  }
  invocation.onStart(() => {});
  const [{ input }, expected] = [invocation, toBytes(outcome.input ?? "")];
  if (!(input ? await expectInput(input, expected, differ) : expected.length === 0)) throw differ();
  return print(invocation, outcome);
}

// Boundary: unapproved code -> programs. Only a program that a person has granted runs, and only if it can be confined.
// It has no network, no secret and no file of keys, and can save no file.
async function runToday(
  playback: ProgramPlayback,
  { programs, env, outputs }: Today,
  invocation: Invocation,
  context: EffectContext,
): Promise<Exit> {
  const asked = describeCommand(invocation, playback.bounds.root);
  const ungranted = invocation.names.find((name) => !programs.includes(name));
  if (ungranted) throw playback.cannotReplay(`run ${ungranted}, which is not approved yet`);
  if (!playback.files.overlay.isEmpty) throw playback.cannotReplay(`run a program on files that the call has written`);
  const isShareable = !invocation.input && !context.temp.isMade;
  const shared = isShareable && outputs.get(asked);
  playback.consulted.add("programs");
  if (shared) return repeat(playback, invocation, shared);

  playback.hasRunProgram = true;
  const { runReadOnly } = await import("./read-only.ts");
  const recorder = new Recorder(playback.bounds.root);
  const run = record((recorded) => runReadOnly({ ...playback, env }, recorded, context), recorder);
  const exit = await run(invocation, context).catch((error: unknown) => {
    if (context.signal.aborted) throw error;
    // A refusal would advise adding a permission, but no program has any in a replay.
    const why = errorCode(error) === "denied" ? FAILS_READ_ONLY : errorMessage(error);
    throw playback.cannotReplay(`${asked}: ${why}`);
  });
  const recordedCode = (playback.replies.get(asked)?.[0]?.value as Outcome | undefined)?.code ?? 0;
  if (exit.code !== 0 && exit.code !== recordedCode && mayChangeThings(playback, invocation))
    throw playback.cannotReplay(`${asked}: ${FAILS_READ_ONLY}`);
  const [reply] = recorder.recording.answers;
  if (isShareable && reply && !recorder.isFull && !invocation.wasSteered()) outputs.set(asked, reply);
  return exit;
}

export const replay =
  (playback: ProgramPlayback): Handler<Invocation, Exit> =>
  async (invocation, context) => {
    const asked = findKey(playback, invocation);
    const { today } = playback.options;
    const action = toAction(playback, invocation, asked);
    playback.noteAction(action);
    playback.queries.push(asked);
    const isRecorded = playback.replies.has(asked) && !playback.usesOnlyToday("programs");
    if (isRecorded || !today) return repeat(playback, invocation, await playback.take(asked, action, "command"));
    playback.doubted.add("programs");
    return runToday(playback, today, invocation, context);
  };
