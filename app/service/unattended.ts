// `rho loop` and `rho autoresearch`. Each runs on a service that was opened with `unattendedOptions`.
import { existsSync } from "node:fs";
import { relative, resolve } from "node:path";
import { errorMessage, RhoError } from "../../base/errors.ts";
import { realPath } from "../../base/paths.ts";
import type { AutoresearchOptions } from "../../capabilities/autoresearch/options.ts";
import { isInside, readText } from "../../capabilities/files/document.ts";
import type { PlanLoopOptions } from "../../capabilities/plan-loop/plan-loop.ts";
import type { Run, RunEnvironment, RunOutcome, RunResult } from "../../capabilities/unattended/run.ts";
import type { ServiceOptions } from "../options.ts";
import type { Parts } from "../wiring/parts.ts";
import type { AgentService } from "./agent.ts";
import type { Work } from "./work.ts";

export type { RunResult };
export type LoopRequest = Omit<PlanLoopOptions, "validation">;
export type ResearchRequest = Omit<AutoresearchOptions, "metricRegex"> & { metricRegex?: string };

/**
 * Nothing waits for a person. `rho loop` runs the validation commands itself, so the agent doesn't. Plan mode runs no
 * hooks, since a hook could change files.
 */
export const unattendedOptions = (isPlanning: boolean): ServiceOptions => ({
  agent: true,
  ask: async () => undefined,
  waitSeconds: 0,
  hookKinds: isPlanning ? [] : ["hook"],
});

export interface UnattendedService {
  /** `request.plan` is relative to the working directory. */
  loop(request: LoopRequest, signal: AbortSignal): Promise<RunResult>;
  autoresearch(request: ResearchRequest, signal: AbortSignal): Promise<RunResult>;
}

type UnattendedParts = Pick<
  Parts,
  "project" | "projectSettings" | "accepted" | "ctx" | "shell" | "checkpoints" | "store"
>;

/**
 * Returns the project's `validation_commands`. Throws if one is not accepted: skipping it would make unchecked work
 * look checked.
 */
function requireValidation({ projectSettings, accepted }: UnattendedParts): PlanLoopOptions["validation"] {
  return projectSettings.hooks
    .filter(({ kind }) => kind === "validation")
    .map((hook) => {
      if (accepted.has(hook)) return { who: "The project's validation", line: hook.command, timeoutMs: hook.timeoutMs };
      throw new RhoError("needs_approval", {
        problem: `Nobody has accepted the project's validation ${JSON.stringify(hook.command)}, and no item counts as done without it.`,
        remedy: "`rho accept` shows it, and asks.",
      });
    });
}

function parseMetricRegex(source: string): RegExp {
  const unusable = (problem: string): RhoError =>
    new RhoError("usage", {
      problem: `--metric-regex ${problem}.`,
      remedy: "Give a JavaScript pattern with the number in brackets, like 'time: ([\\d.]+)'.",
    });
  let regex: RegExp;
  try {
    regex = new RegExp(source, "m");
  } catch (error) {
    throw unusable(`can't be used: ${errorMessage(error)}`);
  }
  if (new RegExp(`|${source}`).exec("")?.length === 1) throw unusable("has no capture group");
  return regex;
}

export function createUnattendedService(
  work: Work,
  parts: UnattendedParts,
  agent: Pick<AgentService, "prompt" | "openSession">,
): UnattendedService {
  const { root, cwd, state, home, folder } = parts.project;
  const inProject = { folder: root, hidden: [home] };
  const environment: RunEnvironment = {
    root,
    cwd,
    state,
    pluginsFolder: folder,
    shell: parts.shell,
    checkpoints: parts.checkpoints,
    readText: (path) => (existsSync(path) ? readText(path, relative(root, path), inProject) : undefined),
    tryLock: (name) => parts.store.locks.tryTake(name),
    freshContext: () => agent.openSession(undefined),
    prompt: (text, signal) => agent.prompt(text, { signal }),
  };
  const start = (name: string, body: (run: Run) => Promise<RunOutcome>, cancelled: AbortSignal): Promise<RunResult> =>
    work.run(async (signal) => {
      const { Run } = await import("../../capabilities/unattended/run.ts");
      await using ctx = parts.ctx.scope(name);
      const run = new Run(ctx, environment, signal);
      return await run.execute(() => body(run));
    }, cancelled);

  return {
    async loop(request, signal) {
      const plan = realPath(resolve(cwd, request.plan));
      if (plan === root || !isInside(inProject, plan)) {
        throw new RhoError("invalid_plan", {
          problem: `The agent can't write ${plan}.`,
          remedy: `Name a file in the project, ${root}.`,
        });
      }
      const validation = request.mode === "build" ? requireValidation(parts) : [];
      const { runPlanLoop } = await import("../../capabilities/plan-loop/plan-loop.ts");
      return start("plan-loop", (run) => runPlanLoop(run, { ...request, plan, validation }), signal);
    },
    async autoresearch(request, signal) {
      const metricRegex = request.metricRegex === undefined ? undefined : parseMetricRegex(request.metricRegex);
      const { runAutoresearch } = await import("../../capabilities/autoresearch/autoresearch.ts");
      return start("autoresearch", (run) => runAutoresearch(run, { ...request, metricRegex }), signal);
    },
  };
}
