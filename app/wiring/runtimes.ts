// Decides which agent (rho's own, Codex and so on) takes each prompt. A project's settings have no say in this.

import { RhoError } from "../../base/errors.ts";
import type { AcpOptions } from "../../capabilities/acp/options.ts";
import { type AgentSpec, resolveSpec } from "../../capabilities/acp/settings.ts";
import { OWN, selectRoutes } from "../../capabilities/routing/routes.ts";
import type { RoutingOptions } from "../../capabilities/routing/routing.ts";
import type { ServiceOptions } from "../options.ts";
import type { Settings } from "../settings.ts";
import type { Parts } from "./parts.ts";

/** Flags that mean something only to rho's own agent. */
const OWN_FLAGS = {
  resume: "--resume",
  continue: "--continue",
  baseUrl: "--base-url",
  apiKey: "--api-key",
  fallbackModel: "--fallback-model",
  thinking: "--thinking",
} as const;

function chooseRouting(options: ServiceOptions, settings: Settings): RoutingOptions {
  const { runtime, model, script, ownAgentFor } = options;
  const routes = selectRoutes(script ? [] : (settings.routes ?? []), ownAgentFor !== undefined);
  const own = Object.entries(OWN_FLAGS).find(([key]) => options[key as keyof typeof OWN_FLAGS] !== undefined)?.[1];
  if (runtime?.trim() === "") throw new RhoError("usage", { problem: "--runtime names no agent." });
  if (runtime !== undefined && runtime !== OWN) {
    if (!own && !ownAgentFor) return { usual: { runtime, model }, isFixed: true, routes };
    throw new RhoError("usage", {
      problem: `${ownAgentFor ?? own} is for rho's own agent.`,
      remedy: "Leave out --runtime.",
    });
  }
  const isFixed = Boolean(runtime ?? model ?? own ?? script);
  return { usual: isFixed || ownAgentFor ? {} : { runtime: settings.runtime ?? OWN }, isFixed, routes };
}

/** Lists the other agents that this run might start. */
export function listOtherAgents(options: ServiceOptions, settings: Settings): AgentSpec[] {
  const { usual, routes } = chooseRouting(options, settings);
  const names = [usual, ...routes.flatMap((route) => [route, route.fallback])].map((one) => one?.runtime ?? OWN);
  return [...new Set(names)].filter((name) => name !== OWN).map((name) => resolveSpec(name, settings.runtimes));
}

export function createRuntimeOptions(parts: Parts): { acp: AcpOptions; routing: RoutingOptions } {
  const { options, settings, project, projectSettings, sandbox, checkpoints, ask } = parts;
  const { root, cwd, folder } = project;
  const { serveTools, tools, systemAppend, unconfined = false } = options;
  const routing = chooseRouting(options, settings);
  // Without this check, the prompt would silently go to rho's own agent.
  if (options.agent && (routing.usual.runtime ?? OWN) !== OWN && settings.capabilities?.includes("routing") === false) {
    throw new RhoError("no_runtime", {
      problem: `The runtime "${routing.usual.runtime}" needs capabilities that your settings leave out.`,
      remedy: 'Add "acp" before "pi-runtime", and "routing" after it.',
    });
  }
  const acp: AcpOptions = {
    agents: listOtherAgents(options, settings),
    root,
    cwd,
    env: process.env,
    bounds: sandbox.bounds,
    pluginsFolder: folder,
    instructions: [projectSettings.instructions, systemAppend].filter(Boolean).join("\n\n"),
    tools,
    unconfined,
    ask,
    checkpoint: checkpoints.checkpoint,
    serveTools,
  };
  return { acp, routing };
}
