import { join } from "node:path";
import { ARTIFACTS_FOLDER, Artifacts } from "../../agent/context/artifacts.ts";
import type { AgentOptions, ModelOptions } from "../../agent/options.ts";
import { SESSIONS_FOLDER } from "../../agent/sessions/find.ts";
import { builtFile } from "../../base/installation.ts";
import type { HookOptions } from "../../capabilities/hooks/hooks.ts";
import type { LoopSettings } from "../settings.ts";
import { systemPrompt } from "./instructions.ts";
import type { Parts } from "./parts.ts";

/** The loop's options, and where it keeps things. An option comes first, then the project's setting, then the user's. */
export function loopOptions({
  options: given,
  projectSettings,
  settings,
  project,
  store,
}: Parts): Omit<AgentOptions, keyof ModelOptions> & { artifacts: Artifacts } {
  const sources: LoopSettings[] = [given, projectSettings, settings];
  const first = <Key extends keyof LoopSettings>(key: Key): LoopSettings[Key] =>
    sources.find((source) => source[key] !== undefined)?.[key];
  return {
    instructions: [systemPrompt(project), projectSettings.instructions].filter(Boolean).join("\n\n"),
    systemAppend: given.systemAppend,
    consult: settings.consult,
    tools: given.tools,
    resume: given.resume,
    continue: given.continue,
    ask: given.ask,
    cwd: project.cwd,
    pdfReader: builtFile("pdf-reader.js"),
    resolveAttachment: given.resolveAttachment,
    fallbackModel: first("fallbackModel"),
    compactThreshold: first("compactThreshold"),
    maxTurns: first("maxTurns"),
    maxRetries: first("maxRetries"),
    rateLimitWaitMs: first("rateLimitWaitMs"),
    artifacts: new Artifacts(join(project.state, ARTIFACTS_FOLDER)),
    sessions: {
      folder: join(project.state, SESSIONS_FOLDER),
      cwd: project.cwd,
      tryLock: (name) => store.locks.tryTake(name),
    },
  };
}

export function hookOptions(parts: Parts): HookOptions {
  const { options, projectSettings, project, accepted, ask, shell, ctx } = parts;
  return {
    hooks: projectSettings.hooks.filter(({ kind }) => options.hookKinds?.includes(kind) ?? true),
    root: project.root,
    shell,
    checkpoint: parts.checkpoints.checkpoint,
    isAccepted: ({ kind, text }, signal) => accepted.accepted(kind, text, ask, signal),
    warn: (message) => ctx.emit("project.warning", { message }),
    ask,
    redact: parts.redaction.redact,
  };
}
