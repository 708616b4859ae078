import { join } from "node:path";
import { RhoError } from "../../base/errors.ts";
import { acp } from "../../capabilities/acp/acp.ts";
import { audit } from "../../capabilities/audit/audit.ts";
import { AUDIT_FILE } from "../../capabilities/audit/files.ts";
import { authoring } from "../../capabilities/authoring/authoring.ts";
import { budget } from "../../capabilities/budget/budget.ts";
import { files } from "../../capabilities/files/files.ts";
import { Readers } from "../../capabilities/files/readers.ts";
import { images } from "../../capabilities/images/images.ts";
import { loopTools } from "../../capabilities/loop-tools/loop-tools.ts";
import { routing } from "../../capabilities/routing/routing.ts";
import { bash } from "../../capabilities/shell/bash.ts";
import { web } from "../../capabilities/web/web.ts";
import { MCP_PREFIX } from "../../generations/lifecycle/conflicts.ts";
import { BUILT_IN_TOOLS } from "../../kernel/built-in-tools.ts";
import type { Capability } from "../../kernel/capability.ts";
import { projectRuntime } from "../project-settings/runtime.ts";
import { instructionsFor } from "./instructions.ts";
import { loopOptions } from "./loop.ts";
import type { Parts } from "./parts.ts";
import { withoutUnfinished } from "./redaction.ts";
import { runtimeOptions } from "./runtimes.ts";

/** In their usual order: the log first, so that it misses nothing, and plugins last, so that their gates are. */
function builtInCapabilities(parts: Parts): Map<string, () => Capability> {
  const { options, settings, project, projectSettings, generations, shell } = parts;
  const { redact, unfinishedAt } = parts.redaction;
  const model = { ...parts.model, unfinishedSecretAt: unfinishedAt };
  const runtimes = runtimeOptions(parts);
  const loop = loopOptions(parts);
  const readers = new Readers(parts.kernel.context("files"), project.state);
  const hooks = projectSettings.hooks.filter(({ kind }) => options.hookKinds?.includes(kind) ?? true);
  return new Map(
    Object.entries({
      audit: () => audit({ file: join(project.state, AUDIT_FILE) }),
      budget: () => budget(parts.budget),
      files: () =>
        files({
          bounds: parts.sandbox.bounds,
          pluginsFolder: project.folder,
          state: project.state,
          readers,
          takeTurn: generations.takeFileTurn,
          checkpoint: parts.checkpoints.checkpoint,
          redact,
        }),
      shell: () => bash(shell, (line) => withoutUnfinished(redact(line), model)),
      web: () => web({ ...settings.web, hosts: shell.hosts, redact }),
      images: () => images({ ...model, redact }, settings.images),
      mcp: () => parts.servers,
      authoring: () => authoring(generations, parts.sandbox.bounds.hidden, readers, options.waitSeconds),
      "loop-tools": () => loopTools(loop.artifacts),
      acp: () => acp({ ...runtimes.acp, attaching: loop }),
      "pi-runtime": () =>
        projectRuntime(
          { ...model, ...loop, instructions: instructionsFor(project), consult: settings.consult, redact },
          { ...parts, redact, projectSettings: { ...projectSettings, hooks }, systemAppend: options.systemAppend },
        ),
      routing: () => routing(runtimes.routing),
      plugins: () => generations.capability,
    }),
  );
}

/** Keeps one of rho's own capabilities from loading if it registers a tool that the manifest lacks. */
export const requireManifest = (capability: Capability): Capability => ({
  name: capability.name,
  setup: (ctx) =>
    capability.setup({
      ...ctx,
      tool(tool) {
        if (BUILT_IN_TOOLS.has(tool.name) || tool.name.startsWith(MCP_PREFIX)) return ctx.tool(tool);
        throw new Error(`Add "${tool.name}" to kernel/built-in-tools.ts, and register it with builtInTool().`);
      },
    }),
});

const invalid = (problem: string, remedy: string): RhoError => new RhoError("invalid_input", { problem, remedy });

/**
 * What to load, in order. A program's list that names no built-in adds to the user's, so that passing one
 * capability of its own never drops the audit log or the budget.
 */
export function chooseCapabilities(parts: Parts): Capability[] {
  const builtIn = builtInCapabilities(parts);
  const given = parts.options.capabilities ?? [];
  const usual: (string | Capability)[] = parts.settings.capabilities ?? [...builtIn.keys()];
  const place = usual.includes("plugins") ? usual.indexOf("plugins") : usual.length;
  const entries = given.some((entry) => typeof entry === "string") ? given : usual.toSpliced(place, 0, ...given);
  const chosen = entries.map((entry) => {
    const create = typeof entry === "string" ? builtIn.get(entry) : undefined;
    if (create) return requireManifest(create());
    const capability = typeof entry === "string" ? undefined : entry;
    if (typeof capability?.name === "string" && typeof capability.setup === "function") return capability;
    throw invalid(
      `${typeof entry === "string" ? JSON.stringify(entry) : "An entry of the list"} is not a capability.`,
      `Name one of ${[...builtIn.keys()].join(", ")}; a program can also pass { name, setup(ctx) }.`,
    );
  });
  const repeated = chosen.find(({ name }, index) => chosen.findIndex((other) => other.name === name) < index);
  if (repeated) throw invalid(`The capability "${repeated.name}" is listed twice.`, "List it once, or rename yours.");
  return chosen;
}
