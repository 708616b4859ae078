// `call.exec` and `node:child_process`: a plugin runs a program.

import * as Type from "typebox/type";
import { dictionary, optionalFields } from "../../../base/schema.ts";
import type { Exit } from "../../confine/job.ts";
import type { EffectKind } from "../kind.ts";
import type { LiveRun } from "../live.ts";
import type { Playback } from "../playback.ts";
import { describeCommand, type Given, record, runExample } from "./canned.ts";
import type { Invocation } from "./command.ts";
import type { ProgramPermissions } from "./exec.ts";
import { type ExecPermissions, exec, toolchain } from "./permission.ts";
import { replay } from "./replay.ts";
import { OPERATIONS } from "./requests.ts";

const GIVEN_RESULT = optionalFields({ code: Type.Integer(), stdout: Type.String(), stderr: Type.String() });

export const programs: EffectKind<typeof OPERATIONS, ExecPermissions, Given, Invocation, Exit> = {
  operations: OPERATIONS,
  performer: "program",
  takesSecretValues: true,
  permissions: { exec, toolchain },
  exampleFields: { commands: dictionary(GIVEN_RESULT) },
  guard(call, handler) {
    const guarded = import("./guard.ts").then(({ createGuard }) => createGuard(call, handler));
    return async (effect, context) => (await guarded)(effect, context);
  },
  live: (run: LiveRun<ProgramPermissions>) => async (invocation, context) =>
    (await import("./live.ts")).runProgram(run, invocation, context),
  example: runExample,
  trial: ({ bounds }, ifAllowed) => ifAllowed((command) => describeCommand(command, bounds.root)),
  record,
  replay: (playback) => replay(playback as Playback<ProgramPermissions>),
};
