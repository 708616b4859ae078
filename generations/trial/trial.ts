// Runs an unapproved tool on the real project, keeping its writes in memory, and reports what it would have done.
import type { Failure, Result } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Ask, Call } from "../../kernel/capability.ts";
import { type Declaration, toRunnable } from "../../sandbox/build.ts";
import type { Problem } from "../../sandbox/compile/problem.ts";
import type { Observer } from "../../sandbox/effects/observer.ts";
import { findNeeds, hasTrait, type Needs } from "../../sandbox/permissions.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { ActiveGeneration } from "../active/active.ts";
import { getSlot } from "../lifecycle/state.ts";
import { isProposed } from "../lifecycle/transitions.ts";
import type { FileDiff } from "../review/diff.ts";
import { describeGrant, listGrants } from "../review/grants.ts";
import { markRisks } from "../review/risks.ts";
import type { LiveContext } from "../run/live.ts";
import { diffOverlay } from "./changes.ts";
import { TrialEffects, type TrialPermissions } from "./effects.ts";
import { type DraftContext, findTool } from "./find.ts";
import { limitAgentCode, WHOLE_PROJECT } from "./reach.ts";

export type TrialOptions =
  /** Unless `live` is given, a person is asked whether requests, secrets, programs and other tools may be real. */
  { by: "person"; live?: boolean; ask: Ask; signal?: AbortSignal } | { by: "agent"; signal?: AbortSignal };

export interface TrialReport {
  plugin: string;
  version: string;
  /** Set if the source that was tried is already the active one, or is waiting for approval. */
  source?: "active" | "proposed";
  /** Where the tool failed. The path is relative to the project's root. */
  file?: string;
  line?: number;
  /** Whether requests, secrets, programs and other tools were real. */
  live: boolean;
  /** The effects that the tool asked for and the trial refused. */
  withheld: string[];
  logs: Observer["logs"];
  /** What a real call would have changed. */
  files: FileDiff[];
  moreFiles: number;
  storage: TrialEffects["stored"];
  permissions: Needs;
}

export type TrialResult = (Result & TrialReport) | { ok: false; error: Failure; problems: Problem[] };

const REMEDIES = {
  person: "Run `rho try` with --live to let it, for real.",
  agent: "The agent's trials have no network, secrets, programs or other tools. Cover this in an example.",
};

/** Decides whether the trial's outside effects are real. A person is asked only if the plugin declares any. */
async function decideIfLive(
  active: ActiveGeneration,
  plugin: Declaration,
  root: string,
  options: TrialOptions,
  signal: AbortSignal,
): Promise<boolean> {
  const grants = listGrants(plugin, active.allDeclarations());
  const real = grants.filter(({ kind, through }) => through || hasTrait(kind, "external", "delegates"));
  if (options.by === "agent" || real.length === 0) return false;
  if (options.live !== undefined) return options.live;
  const reads = grants.filter((grant) => hasTrait(grant.kind, "reads") && !real.includes(grant));
  const question = [
    `This source of ${plugin.name} ${plugin.version} is run as a trial, so its own writes go nowhere. It may also, for real:`,
    // A plugin could use its globs to push lines off screen, so line breaks are escaped and real effects come last.
    ...[...reads, ...real].map((grant) => `  ${describeGrant(grant).replaceAll("\n", "\\n")}`),
    ...markRisks({ added: [], all: [...real, ...reads] }, root).riskyPairs,
    "Allow that? If not, it runs with no network, secrets, programs or other tools.",
  ];
  return (await options.ask(question.join("\n"), signal)) === true;
}

/** Runs a tool of the plugins folder as it is now. Nothing is written, stored, proposed, recorded or counted. */
export async function tryTool(
  context: DraftContext & { sandbox: Sandbox; live: LiveContext },
  tool: string,
  input: Json,
  options: TrialOptions,
): Promise<TrialResult> {
  const { by, signal = new AbortController().signal } = options;
  const { manager, folder, sandbox, events } = context;
  const build = await findTool(context, tool, signal);
  const { redactor } = manager.active().head;
  if (Array.isArray(build)) {
    const [{ plugin, code, message }] = build as [Problem];
    return redactor.json({
      ok: false,
      error: { code, message: `${plugin} can't be tried. ${message}` },
      problems: build,
    });
  }
  const { declaration, sourceHash } = build;
  const { name: plugin, version } = declaration;
  const live = await decideIfLive(manager.active(), declaration, folder.root, options, signal);
  const reach = options.by === "agent" ? limitAgentCode(folder.root) : WHOLE_PROJECT;
  const allowed: TrialPermissions = { storage: by === "person", reach, remedy: REMEDIES[by] };
  if (live && options.by === "person") {
    allowed.live = {
      id: 0,
      owner: `trial:${plugin}`,
      hints: {},
      caller: "trial",
      origin: { kind: "user", name: "user" },
      signal,
      ask: options.ask,
      progress: () => undefined,
    } satisfies Call;
  }
  await using effects = new TrialEffects(context.live, declaration, allowed);

  effects.observer.noteInput(input);

  const trial = { by, plugin, sourceHash, tool };
  events.emit("trial.start", { ...trial, input, live });
  const outcome = await sandbox.runTool(toRunnable(build), tool, input, effects, { approved: false, signal });
  const place = !outcome.ok && outcome.place && { ...outcome.place, file: folder.displayPath(outcome.place.file) };
  const slot = getSlot(manager.active().head, plugin);
  const source = isProposed(slot, sourceHash) ? "proposed" : slot.build?.sourceHash === sourceHash && "active";
  const tried: Result & TrialReport = {
    ...redactor.json({
      ...(outcome.ok ? { ok: true, output: outcome.output } : { ok: false, error: outcome.error, ...place }),
      plugin,
      version,
      ...(source && { source }),
      live,
      withheld: [...effects.withheld],
      logs: effects.observer.logs,
      storage: outcome.ok ? effects.stored : [],
      permissions: findNeeds(declaration.permissions, effects.observer),
    } as const),
    ...(await diffOverlay(effects.overlay, folder.root, redactor)),
  };
  const { ok, withheld, files } = tried;
  const error = tried.ok ? undefined : tried.error;
  events.emit("trial.end", { ...trial, ok, error, files: files.map(({ file }) => file), withheld });
  return tried;
}
