// The views that plugins' tools return, and the tools that are marked as screens.

import { type Failure, RhoError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Ask } from "../../kernel/capability.ts";
import { advertised } from "../../sandbox/advertise.ts";
import type { Declaration } from "../../sandbox/build.ts";
import { type Block, type ViewOutput, viewFault } from "../../sandbox/view.ts";
import type { App } from "../app.ts";

export type { Block, Button, Cell, Form } from "../../sandbox/view.ts";

/** A view that has been checked. Every word in it is a plugin's. */
export interface View {
  plugin: string;
  title?: string;
  blocks: Block[];
  /** The schema of each tool that it has a form for. */
  schemas: Record<string, object>;
}

export interface Screen {
  /** The tool's. */
  name: string;
  plugin: string;
  description: string;
  parameters: object;
  /** Why it can't be opened just now. */
  paused?: string;
}

/** A call's result, with its view if it gave one. */
export type Shown = { ok: true; output: Json; view?: View } | { ok: false; error: Failure };

export interface Showing {
  signal?: AbortSignal;
  ask?: Ask;
  /** For a form or a button: the plugin of its view, whose tools alone it may call. */
  from?: string;
}

function providerOf({ keeper }: App, tool: string): Declaration | undefined {
  const { active } = keeper;
  const [plugin] = active.head.slots.entries().find(([, { build }]) => build?.tools.includes(tool)) ?? [];
  return plugin === undefined ? undefined : keeper.buildOf(plugin, active)?.declaration;
}

/** Those of the active generation, by name. */
export function screensOf({ keeper }: App): Screen[] {
  const { active } = keeper;
  const screens = [...keeper.declarations()].flatMap(([plugin, { tools }]) =>
    tools.flatMap(({ name, description, parameters, screen }) =>
      screen
        ? { name, plugin, description, parameters: advertised(parameters), paused: active.paused(plugin, Date.now()) }
        : [],
    ),
  );
  return screens.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** What a tool's output shows, if it is a plugin's, and a view. */
export function viewOf(app: App, tool: string, output: unknown): View | undefined {
  if (typeof output !== "object" || output === null || !("view" in output)) return undefined;
  const { name: plugin, tools = [] } = providerOf(app, tool) ?? {};
  if (
    plugin === undefined ||
    viewFault(
      output,
      tools.map(({ name }) => name),
    )
  )
    return undefined;
  const { title, view: blocks } = output as ViewOutput;
  const withForms = tools.filter(({ name }) => blocks.some((one) => one.type === "form" && one.tool === name));
  const schemas = Object.fromEntries(withForms.map(({ name, parameters }) => [name, advertised(parameters)]));
  return { plugin, title, blocks, schemas: app.redact(schemas) };
}

/** Calls a tool for a person. Never rejects. */
export async function show(
  app: App,
  tool: string,
  input: unknown,
  { signal, ask, from }: Showing = {},
): Promise<Shown> {
  const result = await app.attempt(async (stop) => {
    if (from === undefined) await app.servers.startFor(tool, stop);
    else if (providerOf(app, tool)?.name !== from) {
      const problem = `"${tool}" is not a tool of the plugin "${from}", whose view this is.`;
      throw new RhoError("denied", { problem, remedy: "Open the screen again." });
    }
    return app.ctx.call(tool, input, { signal: stop, ask });
  }, signal);
  const view = result.ok ? viewOf(app, tool, result.output) : undefined;
  return result.ok && view ? { ...result, view } : result;
}
