import { join } from "node:path";
import type { ConsultSettings } from "../../agent/consult/question.ts";
import type { ModelOptions } from "../../agent/options.ts";
import { RhoError } from "../../base/errors.ts";
import { acp } from "../../capabilities/acp/acp.ts";
import { audit } from "../../capabilities/audit/audit.ts";
import { AUDIT_FILE } from "../../capabilities/audit/files.ts";
import { authoring } from "../../capabilities/authoring/authoring.ts";
import { type BudgetOptions, budget } from "../../capabilities/budget/budget.ts";
import { files } from "../../capabilities/files/files.ts";
import { Readers } from "../../capabilities/files/readers.ts";
import { type ImageSettings, images } from "../../capabilities/images/images.ts";
import { loopTools } from "../../capabilities/loop-tools/loop-tools.ts";
import type { McpServers } from "../../capabilities/mcp/mcp.ts";
import { routing } from "../../capabilities/routing/routing.ts";
import { bash } from "../../capabilities/shell/bash.ts";
import { type WebSettings, web } from "../../capabilities/web/web.ts";
import type { Keeper } from "../../generations/keeper.ts";
import type { Proposer } from "../../generations/propose.ts";
import { plugins } from "../../generations/register.ts";
import { fileTurns } from "../../generations/run/file-turns.ts";
import type { Capability } from "../../kernel/capability.ts";
import { type ProjectParts, projectRuntime } from "../project-settings/runtime.ts";
import type { Loop } from "./loop.ts";
import { withoutUnfinished } from "./redaction.ts";
import type { RuntimeParts } from "./runtimes.ts";

export interface Parts extends ProjectParts, RuntimeParts {
  keeper: Keeper;
  proposer: Proposer;
  waitSeconds: number | undefined;
  servers: McpServers;
  web: WebSettings | undefined;
  consult: ConsultSettings | undefined;
  images: ImageSettings | undefined;
  model: ModelOptions;
  budget: BudgetOptions;
  /** rho's own system prompt. */
  instructions: string;
  loop: Loop;
  redact<T>(value: T): T;
}

/** In their usual order: the log first, so that it misses nothing, and plugins last, so that their gates are. */
const BUILT_IN = new Map<string, (parts: Parts & { readers: Readers }) => Capability>([
  ["audit", ({ keeper, redact }) => audit({ file: join(keeper.store.folder, AUDIT_FILE), redact })],
  ["budget", (parts) => budget(parts.budget)],
  [
    "files",
    ({ keeper, readers, redact }) =>
      files({
        bounds: keeper.sandbox.bounds,
        pluginsFolder: keeper.folder,
        state: keeper.store.folder,
        readers,
        takeTurn: fileTurns(keeper),
        checkpoint: keeper.checkpoint,
        redact,
      }),
  ],
  ["shell", ({ shell, redact, model }) => bash(shell, (line) => withoutUnfinished(redact(line), model))],
  ["web", ({ web: settings, shell, redact }) => web({ ...settings, hosts: shell.hosts, redact })],
  ["images", ({ model, redact, images: settings }) => images({ ...model, redact }, settings)],
  ["mcp", ({ servers }) => servers],
  ["authoring", ({ keeper, proposer, readers, waitSeconds }) => authoring(keeper, proposer, readers, waitSeconds)],
  ["loop-tools", ({ loop }) => loopTools(loop.artifacts)],
  ["acp", (parts) => acp({ ...parts.acp, attaching: parts.loop })],
  [
    "pi-runtime",
    ({ model, loop, instructions, ...parts }) =>
      projectRuntime({ ...model, ...loop, instructions, consult: parts.consult, redact: parts.redact }, parts),
  ],
  ["routing", (parts) => routing(parts.routing)],
  ["plugins", ({ keeper }) => plugins(keeper)],
]);

const invalid = (problem: string, remedy: string): RhoError => new RhoError("invalid_input", { problem, remedy });

/**
 * What to load, in order. A program's list that names no built-in adds to the user's, so that passing one
 * capability of its own never drops the audit log or the budget.
 */
export function chooseCapabilities(
  given: readonly (string | Capability)[],
  configured: string[] | undefined,
  parts: Parts,
): Capability[] {
  const usual: (string | Capability)[] = configured ?? [...BUILT_IN.keys()];
  const place = usual.includes("plugins") ? usual.indexOf("plugins") : usual.length;
  const entries = given.some((entry) => typeof entry === "string") ? given : usual.toSpliced(place, 0, ...given);
  const withReaders = { ...parts, readers: new Readers(parts.keeper.ctx, parts.keeper.store.folder) };
  const chosen = entries.map((entry) => {
    const capability = typeof entry === "string" ? BUILT_IN.get(entry)?.(withReaders) : entry;
    if (typeof capability?.name === "string" && typeof capability.setup === "function") return capability;
    throw invalid(
      `${typeof entry === "string" ? JSON.stringify(entry) : "An entry of the list"} is not a capability.`,
      `Name one of ${[...BUILT_IN.keys()].join(", ")}; a program can also pass { name, setup(ctx) }.`,
    );
  });
  const repeated = chosen.find(({ name }, index) => chosen.findIndex((other) => other.name === name) < index);
  if (repeated) throw invalid(`The capability "${repeated.name}" is listed twice.`, "List it once, or rename yours.");
  return chosen;
}
