// A view is a page of blocks, such as tables and forms, that a tool returns. A screen is a tool for people to open.

import { denied, type Failure, toFailure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { byName } from "../../base/text.ts";
import type { ActiveGeneration } from "../../generations/active/active.ts";
import type { Ask } from "../../kernel/capability.ts";
import { toAdvertisedSchema } from "../../sandbox/advertise.ts";
import type { Declaration } from "../../sandbox/build.ts";
import { type Block, findViewFault, type ViewOutput } from "../../sandbox/view.ts";
import type { Parts } from "../wiring/parts.ts";
import type { ToolService } from "./tools.ts";

export type { Block, Button, Cell, Form } from "../../sandbox/view.ts";

/** A view that has been validated. All of its text comes from a plugin, and is untrusted. */
export interface View {
  plugin: string;
  title?: string;
  blocks: Block[];
  /** The input schema of each tool for which the view has a form. */
  schemas: Record<string, object>;
}

export interface Screen {
  /** The name of the tool that draws the screen. */
  name: string;
  plugin: string;
  description: string;
  parameters: object;
  /** Why the screen can't be opened now, if it can't. */
  paused?: string;
}

export type Shown = { ok: true; output: Json; view?: View } | { ok: false; error: Failure };

export interface ScreenService {
  /** The screens of the active generation, sorted by name. */
  list(): Screen[];
  /** Gives the view in a tool's output, if the tool is a plugin's and the output is a valid view. */
  view(tool: string, output: unknown): View | undefined;
  /**
   * Calls a tool for a person, and never rejects. For a click on a form or a button, `from` names the plugin that drew
   * it, and any other plugin's tool is refused.
   */
  show(tool: string, input: unknown, options?: { signal?: AbortSignal; ask?: Ask; from?: string }): Promise<Shown>;
}

function findProvider(active: ActiveGeneration, tool: string): Declaration | undefined {
  const [plugin] = active.head.slots.entries().find(([, { build }]) => build?.tools.includes(tool)) ?? [];
  return plugin === undefined ? undefined : active.findBuild(plugin)?.declaration;
}

export function createScreenService(
  { generations, redaction }: Pick<Parts, "generations" | "redaction">,
  { call }: Pick<ToolService, "call">,
): ScreenService {
  function view(tool: string, output: unknown): View | undefined {
    if (typeof output !== "object" || output === null || !("view" in output)) return undefined;
    const { name: plugin, tools = [] } = findProvider(generations.active(), tool) ?? {};
    const names = tools.map(({ name }) => name);
    if (plugin === undefined || findViewFault(output, names)) return undefined;
    const { title, view: blocks } = output as ViewOutput;
    const withForms = tools.filter(({ name }) => blocks.some((one) => one.type === "form" && one.tool === name));
    const schemas = Object.fromEntries(withForms.map(({ name, parameters }) => [name, toAdvertisedSchema(parameters)]));
    return { plugin, title, blocks, schemas: redaction.redact(schemas) };
  }

  return {
    list() {
      const active = generations.active();
      const screens = [...active.allDeclarations()].flatMap(([plugin, { tools }]) =>
        tools.flatMap(({ name, description, parameters, screen }) => {
          if (!screen) return [];
          const paused = active.paused(plugin, Date.now());
          return { name, plugin, description, parameters: toAdvertisedSchema(parameters), paused };
        }),
      );
      return screens.sort((a, b) => byName(a.name, b.name));
    },
    view,
    async show(tool, input, { from, ...options } = {}) {
      if (from !== undefined && findProvider(generations.active(), tool)?.name !== from) {
        const problem = `"${tool}" is not a tool of the plugin "${from}", whose view this is.`;
        return { ok: false, error: toFailure(denied(problem, "Open the screen again."), "denied") };
      }
      const result = await call(tool, input, options);
      const shown = result.ok ? view(tool, result.output) : undefined;
      return result.ok && shown ? { ...result, view: shown } : result;
    },
  };
}
