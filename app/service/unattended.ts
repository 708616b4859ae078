// `rho loop` and `rho autoresearch`. Each runs on an app that was opened with `unattendedOptions`.
import { existsSync } from "node:fs";
import { relative, resolve } from "node:path";
import { errorMessage, RhoError } from "../../base/errors.ts";
import { realPath } from "../../base/paths.ts";
import type { AutoresearchOptions } from "../../capabilities/autoresearch/options.ts";
import type { PlanLoopOptions } from "../../capabilities/plan-loop/plan-loop.ts";
import type { Ending, Unattended, Workplace } from "../../capabilities/unattended/run.ts";
import type { App, AppOptions } from "../app.ts";
import { openSession } from "../chat/chat.ts";
import { isInside, readText } from "../project-settings/document.ts";

export type { Ending };
export type LoopRequest = Omit<PlanLoopOptions, "validation">;
export type ResearchRequest = Omit<AutoresearchOptions, "metricRegex"> & { metricRegex?: string };

/** Nothing waits for a person. The run validates by itself, and in plan mode no hook may write. */
export const unattendedOptions = (isPlanning: boolean): AppOptions => ({
  agent: true,
  ask: async () => undefined,
  waitSeconds: 0,
  hookKinds: isPlanning ? [] : ["hook"],
});

function workplaceOf(app: App): Workplace {
  const { root, cwd, state, home, folder } = app.project;
  return {
    root,
    cwd,
    state,
    pluginsFolder: folder,
    shell: app.shell,
    checkpoints: app.checkpoints,
    redact: app.redact,
    readText: (path) =>
      existsSync(path) ? readText(path, relative(root, path), { folder: root, hidden: [home] }) : undefined,
    tryLock: (name) => app.keeper.store.locks.tryTake(name),
    freshContext: () => openSession(app, undefined),
    prompt: (text, signal) => app.prompt(app.redact(text), signal),
  };
}

function play(app: App, capability: Unattended, signal: AbortSignal): Promise<Ending> {
  return app.run(async (stop) => {
    await using ctx = app.ctx.scope(capability.name);
    await capability.setup(ctx);
    return await capability.run(ctx, stop);
  }, signal);
}

/** The project's `validation_commands`. To skip one would let work pass for checked that isn't. */
function validationOf({ projectSettings, accepted }: App): PlanLoopOptions["validation"] {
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

/** `request.plan` is a path from the working directory. */
export async function runLoop(app: App, request: LoopRequest, signal: AbortSignal): Promise<Ending> {
  const { root, cwd, home } = app.project;
  const plan = realPath(resolve(cwd, request.plan));
  if (plan === root || !isInside({ folder: root, hidden: [home] }, plan)) {
    throw new RhoError("invalid_plan", {
      problem: `The agent can't write ${plan}.`,
      remedy: `Name a file in the project, ${root}.`,
    });
  }
  const validation = request.mode === "build" ? validationOf(app) : [];
  const { planLoop } = await import("../../capabilities/plan-loop/plan-loop.ts");
  return play(app, planLoop(workplaceOf(app), { ...request, plan, validation }), signal);
}

function regexOf(source: string): RegExp {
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

export async function runAutoresearch(app: App, request: ResearchRequest, signal: AbortSignal): Promise<Ending> {
  const metricRegex = request.metricRegex === undefined ? undefined : regexOf(request.metricRegex);
  const { autoresearch } = await import("../../capabilities/autoresearch/autoresearch.ts");
  return play(app, autoresearch(workplaceOf(app), { ...request, metricRegex }), signal);
}
