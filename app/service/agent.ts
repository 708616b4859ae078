import type { ConsultResult, Question } from "../../agent/consult/question.ts";
import {
  type AgentPromptOptions,
  type CompactionResult,
  type ConversationControls,
  findConsultant,
  getControls,
  type SessionView,
} from "../../agent/runtime.ts";
import { type Result, RhoError } from "../../base/errors.ts";
import type { Prompt } from "../../capabilities/skills/skills.ts";
import type { Models } from "../models/models.ts";
import type { ProjectSettings } from "../project-settings/settings.ts";
import { expandSlashCommand, listSlashCommands } from "../project-settings/slash-commands.ts";
import type { Parts } from "../wiring/parts.ts";
import type { Work } from "./work.ts";

export type { PastStep } from "../../agent/sessions/past.ts";
export type { CompactionResult, SessionView };

/** `warnings` and `budget` come from the project's settings. A front end shows the warnings. */
export interface AgentService
  extends Omit<ConversationControls, "describeModel" | "compact">,
    Pick<ProjectSettings, "warnings" | "budget"> {
  /** Never rejects. The output is the agent's last message. */
  prompt(text: string, options?: AgentPromptOptions): Promise<Result>;
  /** Asks another model, also while a prompt runs. */
  consult(question: Question, signal?: AbortSignal): Promise<ConsultResult>;
  /** Names the model that a prompt would use. Rejects, saying how to add one, if there is none. */
  modelLabel(): Promise<string>;
  slashCommands(): Pick<Prompt, "name" | "description">[];
  /** Returns the prompt that a line such as `/review src` stands for, if the project has that command or skill. */
  expandSlashCommand(line: string): string | undefined;
  compact(signal?: AbortSignal): Promise<CompactionResult>;
}

export function createAgentService(
  work: Work,
  parts: Pick<Parts, "kernel" | "ctx" | "servers" | "projectSettings" | "options">,
  models: Pick<Models, "label">,
): AgentService {
  const { kernel, ctx, servers, projectSettings } = parts;
  const controls = (): ConversationControls => getControls(kernel.runtime);
  /** The files from `--attach`. They are sent with each prompt until one prompt has started. */
  let toAttach = (parts.options.attach ?? []).map((path) => ({ path }));

  return {
    warnings: projectSettings.warnings,
    budget: projectSettings.budget,
    prompt: (text, options = {}) =>
      work.attempt(async (signal) => {
        const { runtime } = kernel;
        if (!runtime) {
          throw new RhoError("no_runtime", {
            problem: "No capability provides a runtime, so there is no agent.",
            remedy: 'Add "pi-runtime" to the capabilities in your settings.',
          });
        }
        const starting = servers.start(signal);
        if (starting) await starting;
        const attachments = [...toAttach, ...(options.attachments ?? [])];
        using _started = toAttach.length > 0 ? ctx.on("agent.start", () => (toAttach = [])) : undefined;
        const promptOptions: AgentPromptOptions = { ...options, attachments, signal };
        return await runtime.prompt(text, promptOptions);
      }, options.signal),
    steer: (text) => controls().steer(text),
    followUp: (text) => controls().followUp(text),
    consult: (question, cancelled) =>
      work.run(async (signal) => {
        const consultant = findConsultant(ctx.runtimes());
        if (!consultant) throw new RhoError("no_runtime", { problem: "No loaded runtime can consult a model." });
        if (question.tools?.length) await servers.start(signal);
        return consultant.consult(question, signal);
      }, cancelled),
    modelLabel: async () => (await controls().describeModel()) ?? models.label(),
    slashCommands: () => listSlashCommands(projectSettings).map(({ name, description }) => ({ name, description })),
    expandSlashCommand: (line) => expandSlashCommand(projectSettings, line),
    readSession: () => work.run(() => controls().readSession()),
    useModel: (model) => work.run(() => controls().useModel(model)),
    openSession: (id) => work.run(() => controls().openSession(id)),
    compact: (cancelled) => work.run((signal) => controls().compact(signal), cancelled),
  };
}
