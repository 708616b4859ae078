// Builds the options of rho's own agent and of the project's hooks.
import { join } from "node:path";
import { ARTIFACTS_FOLDER, Artifacts } from "../../agent/context/artifacts.ts";
import type { AgentOptions, ModelOptions } from "../../agent/options.ts";
import { SESSIONS_FOLDER } from "../../agent/sessions/find.ts";
import { builtFile } from "../../base/installation.ts";
import type { HookOptions } from "../../capabilities/hooks/hooks.ts";
import { createSystemPrompt } from "./instructions.ts";
import type { Parts } from "./parts.ts";

/** An option overrides the project's setting, which overrides the user's. */
export function createLoopOptions(parts: Parts): Omit<AgentOptions, keyof ModelOptions> & { artifacts: Artifacts } {
  const { options: given, projectSettings, settings, project, store } = parts;
  return {
    instructions: [createSystemPrompt(project), projectSettings.instructions].filter(Boolean).join("\n\n"),
    systemAppend: given.systemAppend,
    consult: settings.consult,
    tools: given.tools,
    resume: given.resume,
    continue: given.continue,
    ask: given.ask,
    cwd: project.cwd,
    pdfReader: builtFile("pdf-reader.js"),
    resolveAttachment: given.resolveAttachment,
    fallbackModel: given.fallbackModel ?? settings.fallbackModel,
    compactThreshold: given.compactThreshold ?? projectSettings.compactThreshold ?? settings.compactThreshold,
    maxTurns: given.maxTurns ?? settings.maxTurns,
    maxRetries: given.maxRetries ?? settings.maxRetries,
    rateLimitWaitMs: given.rateLimitWaitMs ?? settings.rateLimitWaitMs,
    artifacts: new Artifacts(join(project.state, ARTIFACTS_FOLDER)),
    sessions: {
      folder: join(project.state, SESSIONS_FOLDER),
      cwd: project.cwd,
      tryLock: (name) => store.locks.tryTake(name),
    },
  };
}

export function createHookOptions(parts: Parts): HookOptions {
  const { options, projectSettings, project, accepted, ask, shell, ctx } = parts;
  return {
    hooks: projectSettings.hooks.filter(({ kind }) => options.hookKinds?.includes(kind) ?? true),
    root: project.root,
    shell,
    checkpoint: parts.checkpoints.checkpoint,
    isAccepted: (hook, signal) => accepted.confirm(hook, ask, signal),
    warn: (message) => ctx.emit("project.warning", { message }),
    ask,
  };
}
