import { RhoError } from "../base/errors.ts";
import type { ModelGate, OwnedTool, RemoteTools, Runtime, ToolGate, ToolWrapper } from "./capability.ts";

const nameTaken = (problem: string): RhoError =>
  new RhoError("name_taken", { problem, remedy: "Give one of them another name." });

/** What capabilities have registered. Each `add` returns its undo. */
export class Registry {
  readonly toolGates = new Set<{ tools: readonly string[] | "*"; gate: ToolGate }>();
  readonly wrappers = new Set<{ wrapper: ToolWrapper }>();
  readonly modelGates = new Set<{ gate: ModelGate }>();
  readonly refreshers = new Set<{ refresh: () => void }>();
  readonly remoteTools = new Set<{ source: RemoteTools }>();
  readonly fallbackTools = new Set<OwnedTool>();
  readonly runtimes = new Map<string, Runtime>();
  readonly #tools = new Map<string, OwnedTool>();

  add<T>(set: Set<T>, entry: T): () => void {
    set.add(entry);
    return () => void set.delete(entry);
  }

  addTool(entry: OwnedTool): () => void {
    const { name } = entry.tool;
    const holder = this.#tools.get(name);
    if (holder) throw nameTaken(`"${entry.owner}" can't provide the tool "${name}": "${holder.owner}" already does.`);
    this.#tools.set(name, entry);
    return () => void this.#tools.delete(name);
  }

  addRuntime(runtime: Runtime): () => void {
    if (this.runtimes.has(runtime.name)) throw nameTaken(`There is already a runtime named "${runtime.name}".`);
    this.runtimes.set(runtime.name, runtime);
    return () => void this.runtimes.delete(runtime.name);
  }

  refresh(): void {
    for (const { refresh } of this.refreshers) refresh();
  }

  /** A remote tool comes first, then a registered one, then a fallback. */
  findTool(name: string): (OwnedTool & { isRemote?: true }) | undefined {
    for (const { source } of this.remoteTools) {
      const found = source.find(name);
      if (found) return { ...found, isRemote: true };
    }
    return this.#tools.get(name) ?? this.fallbackTools.values().find(({ tool }) => tool.name === name);
  }

  listTools(): OwnedTool[] {
    const byName = new Map(this.#tools);
    for (const { source } of this.remoteTools) for (const entry of source.list()) byName.set(entry.tool.name, entry);
    return [...byName.values()];
  }
}
