// The one API of a running rho. Every front end and the library use it.

import { Memories } from "../../capabilities/memories/memories.ts";
import type { Hosts } from "../../capabilities/shell/hosts.ts";
import { Models } from "../models/models.ts";
import type { Project } from "../project/project.ts";
import { acceptRequests, listRequests, type Requests } from "../project-settings/accepting.ts";
import type { Parts } from "../wiring/parts.ts";
import { type AgentService, createAgentService } from "./agent.ts";
import { type CheckpointService, createCheckpointService } from "./checkpoints.ts";
import { createEventService, type EventService } from "./events.ts";
import { createGenerationService, type GenerationService } from "./generations.ts";
import { createPluginService, type PluginService } from "./plugins.ts";
import { createProposalService, type ProposalService } from "./proposals.ts";
import { createScreenService, type ScreenService } from "./screens.ts";
import { createSecretService, type SecretService } from "./secrets.ts";
import { createToolService, type ToolService } from "./tools.ts";
import { createUnattendedService, type UnattendedService } from "./unattended.ts";
import { Work } from "./work.ts";

export interface Service extends AsyncDisposable {
  readonly project: Project;
  readonly proposals: ProposalService;
  readonly generations: GenerationService;
  readonly plugins: PluginService;
  readonly tools: ToolService;
  readonly screens: ScreenService;
  readonly secrets: SecretService;
  readonly checkpoints: CheckpointService;
  /** The hosts that shell commands may reach without asking. */
  readonly hosts: Pick<Hosts, "list" | "allow" | "forget">;
  /** RHO.md's commands, MCP servers and raised budget limits, which apply only once a person has accepted them. */
  readonly requests: { list(): Promise<Requests>; accept(digest: string): Promise<Requests>; forgetAll(): void };
  /** The notes that the agent keeps on this project. */
  readonly memories: Pick<Memories, "list" | "change">;
  readonly models: Models;
  readonly agent: AgentService;
  readonly unattended: UnattendedService;
  readonly events: EventService;
  /** Aborts when rho starts to close. */
  readonly closing: AbortSignal;
  /** Cancels what is running, waits for it, and closes every part. */
  close(): Promise<void>;
}

/** `capabilities` names the loaded capabilities, in order. */
export function createService(parts: Parts, capabilities: readonly string[]): Service {
  const work = new Work();
  const models = new Models(parts.ctx, parts);
  const agent = createAgentService(work, parts, models);
  const tools = createToolService(work, parts, capabilities);
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => (closed ??= work.stop().then(() => parts.resources.disposeAsync()));
  return {
    project: parts.project,
    proposals: createProposalService(work, parts),
    generations: createGenerationService(work, parts),
    plugins: createPluginService(work, parts),
    tools,
    screens: createScreenService(parts, tools),
    secrets: createSecretService(work, parts),
    checkpoints: createCheckpointService(work, parts.checkpoints),
    hosts: parts.shell.hosts,
    requests: {
      list: () => listRequests(parts.project),
      accept: (digest) => acceptRequests(parts.project, digest),
      forgetAll: () => parts.accepted.forgetAll(),
    },
    memories: new Memories(parts.project.state),
    models,
    agent,
    unattended: createUnattendedService(work, parts, agent),
    events: createEventService(parts.ctx),
    closing: work.closing,
    close,
    [Symbol.asyncDispose]: close,
  };
}
