// The old API, over the service. It goes when its last user has moved.

import type { AgentPromptOptions } from "../agent/runtime.ts";
import type { Result } from "../base/errors.ts";
import type { Runtime } from "../kernel/capability.ts";
import { createLibrary, type Rho } from "./library.ts";
import type { ServiceOptions } from "./options.ts";
import type { ProjectOptions } from "./project/project.ts";
import type { Service } from "./service/service.ts";
import { Work } from "./service/work.ts";
import { loadConfiguration } from "./wiring/configuration.ts";
import { startService } from "./wiring/open.ts";
import { openParts, type Parts } from "./wiring/parts.ts";

export type AppOptions = ServiceOptions;

type Upkeep = Pick<Service["generations"], "status" | "planRollback" | "diff" | "follow" | "gc"> &
  Pick<Service["plugins"], "show" | "setEnabled" | "restore" | "records" | "followLogs"> &
  Pick<Service["proposals"], "whileProposed"> & {
    approveIn(place: string, choice: { digest: string; only?: string[] }): ReturnType<Rho["approve"]>;
    generationsAfter: Service["generations"]["after"];
    policy: Service["proposals"]["standingPolicy"];
    requireSecretName(name: string): void;
    secrets: Service["secrets"]["list"];
    setSecret: Service["secrets"]["set"];
    removeSecret: Service["secrets"]["remove"];
    logs(plugin: string): Awaited<ReturnType<Service["plugins"]["logs"]>>["logs"];
    notice(): string | undefined;
  };

export interface App
  extends Service,
    Pick<Parts, "ctx" | "accepted" | "shell" | "servers" | "projectSettings">,
    Pick<Service["agent"], "modelLabel" | "steer" | "followUp" | "slashCommands">,
    Pick<Work, "run"> {
  parts: Parts;
  proposer: { policy: ReturnType<Service["proposals"]["activePolicy"]> };
  rho: Rho;
  upkeep: Upkeep;
  redact<T>(value: T): T;
  keepSecret(name: string, value: string): void;
  capabilities: string[];
  place: ProjectOptions;
  runtime: Runtime | undefined;
  watch(): Promise<void>;
  prompt(text: string, signal?: AbortSignal, more?: AgentPromptOptions): Promise<Result>;
  slashCommand(line: string): string | undefined;
}

export const App = {
  async open(options: AppOptions): Promise<App> {
    const parts = await openParts(await loadConfiguration(options));
    const service = await startService(parts);
    const { project, proposals, generations, plugins, secrets, agent } = service;
    const work = new Work();
    return {
      ...parts,
      parts,
      get proposer() {
        return { policy: proposals.activePolicy() };
      },
      ...agent,
      ...service,
      checkpoints: Object.assign(service.checkpoints, {
        collect: () => parts.checkpoints.collect(),
        checkpoint: parts.checkpoints.checkpoint,
      }),
      rho: createLibrary(service, options.agent ?? false),
      upkeep: {
        ...generations,
        ...plugins,
        whileProposed: proposals.whileProposed,
        approveIn: (place, choice) => proposals.approve({ ...choice, place }),
        generationsAfter: generations.after,
        policy: proposals.standingPolicy,
        requireSecretName: secrets.requireName,
        secrets: secrets.list,
        setSecret: secrets.set,
        removeSecret: secrets.remove,
        logs: (plugin) => parts.generations.logs.read(plugin),
        notice: generations.emptyNotice,
      },
      run: (task, signal) => work.run(task, AbortSignal.any([service.closing, signal ?? []].flat())),
      redact: secrets.redact,
      keepSecret: secrets.hide,
      get capabilities() {
        return service.tools.capabilities().map(({ name }) => name);
      },
      place: { cwd: project.root, home: project.home, plugins: project.folder },
      runtime: parts.kernel.runtime,
      watch: proposals.watch,
      prompt: (text, signal, more) => agent.prompt(text, { ...more, signal }),
      slashCommand: agent.expandSlashCommand,
    };
  },
};
