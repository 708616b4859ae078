// Which runtimes a run has, and which gets what. Flags and the user's own settings decide it: a project has no say.

import { RhoError } from "../../base/errors.ts";
import type { AcpOptions, Guest } from "../../capabilities/acp/acp.ts";
import { AGENT_SETTINGS, type AgentSettings, type Spec, specOf } from "../../capabilities/acp/settings.ts";
import { followed, OWN, ROUTES, type Route } from "../../capabilities/routing/routes.ts";
import type { RoutingOptions } from "../../capabilities/routing/routing.ts";
import type { App, AppOptions } from "../app.ts";

export type { Guest };

export interface RuntimeSettings {
  runtime?: string;
  runtimes?: Record<string, AgentSettings>;
  routes?: Route[];
}

export const RUNTIME_SETTINGS: Record<keyof RuntimeSettings, object> = {
  runtime: { type: "string", minLength: 1 },
  runtimes: AGENT_SETTINGS,
  routes: ROUTES,
};

export interface RuntimeOptions {
  /** rho, claude, codex, pi, a name from the settings, or a command line. */
  runtime?: string;
  /** Names work whose promises hold only if every call passes the gates, and so only with rho's own agent. */
  ownAgentFor?: string;
  /** The MCP server is a front end, so a front end supplies it. Without it another agent gets none of rho's tools. */
  serveTools?(app: App, socket: string, guest: Guest): Promise<AsyncDisposable>;
}

/** Flags that mean something only to rho's own agent. */
const OWN_FLAGS = {
  resume: "--resume",
  continue: "--continue",
  baseUrl: "--base-url",
  apiKey: "--api-key",
  fallbackModel: "--fallback-model",
  thinking: "--thinking",
} as const;

function routingOf(options: AppOptions, settings: RuntimeSettings): RoutingOptions {
  const { runtime, model, script, ownAgentFor } = options;
  const routes = followed(script ? [] : (settings.routes ?? []), ownAgentFor !== undefined);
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

/** The other agents that this run may come to start. */
export function agentsOf(options: AppOptions, settings: RuntimeSettings): Spec[] {
  const { usual, routes } = routingOf(options, settings);
  const names = [usual, ...routes.flatMap((route) => [route, route.fallback])].map((one) => one?.runtime ?? OWN);
  return [...new Set(names)].filter((name) => name !== OWN).map((name) => specOf(name, settings.runtimes));
}

export interface RuntimeParts {
  acp: AcpOptions;
  routing: RoutingOptions;
}

export function runtimesOf(
  app: App,
  options: AppOptions,
  settings: RuntimeSettings & { capabilities?: string[] },
  unfinishedSecretAt: (text: string) => number,
): RuntimeParts {
  const { root, cwd, folder } = app.project;
  const { serveTools, tools, systemAppend, unconfined = false, ask = async () => undefined } = options;
  const routing = routingOf(options, settings);
  // Or the prompt would quietly go to rho's own agent.
  if (options.agent && (routing.usual.runtime ?? OWN) !== OWN && settings.capabilities?.includes("routing") === false) {
    throw new RhoError("no_runtime", {
      problem: `The runtime "${routing.usual.runtime}" needs capabilities that your settings leave out.`,
      remedy: 'Add "acp" before "pi-runtime", and "routing" after it.',
    });
  }
  const acp: AcpOptions = {
    agents: agentsOf(options, settings),
    root,
    cwd,
    env: process.env,
    bounds: app.keeper.sandbox.bounds,
    pluginsFolder: folder,
    instructions: [app.projectSettings.instructions, systemAppend].filter(Boolean).join("\n\n"),
    tools,
    unconfined,
    ask,
    checkpoint: app.checkpoints.checkpoint,
    serveTools: serveTools && ((socket, guest) => serveTools(app, socket, guest)),
    redact: app.redact,
    unfinishedSecretAt,
  };
  return { acp, routing };
}
