import { RhoError } from "../../base/errors.ts";
import type { Problem } from "../../sandbox/compile/problem.ts";
import { Observer } from "../../sandbox/effects/observer.ts";
import { findNeeds, type Needs } from "../../sandbox/permissions.ts";
import { buildForTrial, type DraftContext, requireFolder } from "./find.ts";

export interface TestResults {
  /** Whether every plugin that was tested passed. */
  ok: boolean;
  plugins: ({ plugin: string; logs: Observer["logs"] } & (
    | { ok: true; version: string; examples: number; permissions: Needs }
    | { ok: false }
  ))[];
  problems: Problem[];
}

/** Checks one plugin in the folder, or all of them, and runs their examples with made-up effects. */
export async function testPlugins(
  context: DraftContext,
  name: string | undefined,
  { by, signal }: { by: "person" | "agent"; signal?: AbortSignal },
): Promise<TestResults> {
  const folder = requireFolder(context.folder);
  const chosen = [...folder].filter(([plugin]) => name === undefined || plugin === name.normalize("NFC"));
  if (name !== undefined && chosen.length === 0) {
    throw new RhoError("unknown_plugin", {
      problem: `The plugins folder has no plugin named "${name}".`,
      remedy: folder.size > 0 ? `It has: ${[...folder.keys()].join(", ")}.` : "It is empty.",
    });
  }
  const tested: TestResults = { ok: true, plugins: [], problems: [] };
  for (const [plugin, found] of chosen) {
    signal?.throwIfAborted();
    const observer = new Observer();
    const compiled = await buildForTrial(context, found, { examples: observer, signal });
    const { logs } = observer;
    if ("build" in compiled) {
      const { version, examples, permissions } = compiled.build.declaration;
      tested.plugins.push({ plugin, ok: true, version, examples, logs, permissions: findNeeds(permissions, observer) });
    } else {
      tested.ok = false;
      tested.plugins.push({ plugin, ok: false, logs });
      tested.problems.push(...compiled.problems);
    }
    if (!Array.isArray(found))
      context.events.emit("trial.examples", { by, plugin, sourceHash: found.sourceHash, ok: "build" in compiled });
  }
  return context.store.head.redactor.json(tested);
}
