// `call.exec`: a plugin runs a program.

import * as Type from "typebox/type";
import { dictionary, optionalFields } from "../../../base/schema.ts";
import { byteSize } from "../../frames.ts";
import { programMemoryMb } from "../../limits.ts";
import { type EffectKind, requireListed } from "../kind.ts";
import type { LiveRun } from "../live.ts";
import { LIST, type Permission, parseNames } from "../permission.ts";
import { describeBody, pathFromRoot, recordedBy } from "../recording.ts";
import { text, texts } from "../schema.ts";
import type { Command, CommandResult } from "./command.ts";
import type { ProgramPermissions } from "./exec.ts";

const PROGRAM_NAME = /^\w[\w.+-]{0,63}$/;

const optionalText = (value: unknown): value is string | undefined => value === undefined || text(value);

const OPERATIONS = {
  /** The payload is stdin. Replies with a CommandResult. */
  exec: { fields: { program: text, args: texts, cwd: optionalText }, concurrency: 4 },
};

const GIVEN_RESULT = optionalFields({ code: Type.Integer(), stdout: Type.String(), stderr: Type.String() });

/** An example's results. Each key is a program and its arguments, joined by spaces. */
type Given = { commands: Record<string, Type.Static<typeof GIVEN_RESULT>> };

const permission: Permission<string[], { value: string; memoryMb: number }> = {
  ...LIST,
  traits: ["reads", "external", "delegates", "programs", "isolated"],
  sample: '["git"]',
  neededBy: /^call\.exec$/,
  parse: (given, reportProblem) =>
    parseNames(given, reportProblem, PROGRAM_NAME, 'must be a program\'s name, like "git", with no path or arguments'),
  listGrants: (declared, limits) => declared.map((value) => ({ value, memoryMb: programMemoryMb(limits.memoryMb) })),
  covers: (held, wanted) => held.value === wanted.value && held.memoryMb >= wanted.memoryMb,
  describe: ({ value, memoryMb }) =>
    `run the program ${value}, which can use ${memoryMb} MB and read the project, but no file of keys unless granted`,
  findRisk: () => "the plugin picks its arguments",
};

function describeCommand({ program, args, cwd = ".", stdin }: Command, root: string): string {
  const words = [program, ...args].map((word) => (/^[\w./=:%@+,-]+$/.test(word) ? word : JSON.stringify(word)));
  const folder = pathFromRoot(root, cwd);
  return `run ${words.join(" ")}${folder === "." ? "" : ` in ${folder}`}${describeBody(stdin)}`;
}

export const programs: EffectKind<typeof OPERATIONS, { exec: string[] }, Given, Command, CommandResult> = {
  operations: OPERATIONS,
  performer: "program",
  permissions: { exec: permission },
  exampleFields: { commands: dictionary(GIVEN_RESULT) },
  guard: (call, handler) => async (effect, context) => {
    const { program, args, cwd, payload: stdin } = effect;
    requireListed(call, "exec", program, `run ${program}`);
    if (call.observer) call.observer.hasBlindSpot = true;
    return { value: await handler({ program, args, cwd, stdin }, context) };
  },
  live: (run: LiveRun<ProgramPermissions>) => async (command, context) =>
    (await import("./exec.ts")).runProgram(run, command, context),
  example: (run) => async (command) => ({
    ...{ code: 0, stdout: "", stderr: "" },
    ...run.find("commands", run.given.commands, [command.program, ...command.args].join(" ")),
  }),
  trial: ({ bounds }, ifAllowed) => ifAllowed((command) => describeCommand(command, bounds.root)),
  ...recordedBy<Command, CommandResult>(describeCommand, ({ stdin }) => byteSize(stdin)),
};
