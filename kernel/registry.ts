import { RhoError } from "../base/errors.ts";
import type { ModelGate, Runtime, Tool, ToolGate, ToolWrapper } from "./capability.ts";

export interface Registered {
  owner: string;
  tool: Tool<never>;
}

/** What capabilities have registered. Each `add` returns its undo. */
export class Registry {
  readonly toolGates = new Set<{ tools: readonly string[] | "*"; gate: ToolGate }>();
  readonly wrappers = new Set<{ wrapper: ToolWrapper }>();
  readonly modelGates = new Set<{ gate: ModelGate }>();
  readonly refreshers = new Set<{ refresh: (tool?: string) => void }>();
  readonly #tools = new Map<string, Registered>();
  readonly #shadows = new Map<string, Registered>();
  readonly runtimes = new Map<string, Runtime>();

  add<T>(set: Set<T>, entry: T): () => void {
    set.add(entry);
    return () => void set.delete(entry);
  }

  addTool(entry: Registered): () => void {
    const { name, shadows } = entry.tool;
    const layer = shadows ? this.#shadows : this.#tools;
    const holder = layer.get(name);
    if (holder) {
      throw new RhoError("name_taken", {
        problem: `"${entry.owner}" can't provide the tool "${name}": "${holder.owner}" already does.`,
        remedy: "Give one of them another name.",
      });
    }
    layer.set(name, entry);
    return () => void layer.delete(name);
  }

  addRuntime(runtime: Runtime): () => void {
    if (this.runtimes.has(runtime.name)) {
      throw new RhoError("name_taken", {
        problem: `There is already a runtime named "${runtime.name}".`,
        remedy: "Give one of them another name.",
      });
    }
    this.runtimes.set(runtime.name, runtime);
    return () => void this.runtimes.delete(runtime.name);
  }

  refresh(tool?: string): void {
    for (const { refresh } of this.refreshers) refresh(tool);
  }

  tool(name: string): Registered | undefined {
    return this.#shadows.get(name) ?? this.#tools.get(name);
  }

  tools(): Registered[] {
    return [...new Map([...this.#tools, ...this.#shadows]).values()].filter(({ tool }) => !tool.unlisted);
  }
}
