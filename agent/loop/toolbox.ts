import type { Tool } from "@earendil-works/pi-ai";
import { isObject } from "../../base/json.ts";
import { searchTools } from "../../base/tool-search.ts";
import type { Context, ToolInfo } from "../../kernel/capability.ts";

export const SEARCH_TOOL = "tool_search";
export const CALL_TOOL = "tool_call";

/** If the searchable tools exceed either limit, the model gets a search in place of their schemas. */
export const MAX_OFFERED = { tools: 64, chars: 100_000 } as const;
const MAX_FOUND = 8;
const MAX_NEWS = { names: 50, chars: 8000 } as const;

const toSchema = ({ name, description, parameters }: ToolInfo): Tool => ({ name, description, parameters });

const isSearchable = ({ hints }: ToolInfo): boolean => hints?.searchable === true;
const isForSearch = (tool: ToolInfo): boolean => [SEARCH_TOOL, CALL_TOOL].includes(tool.name) && !isSearchable(tool);

interface Offer {
  /** Sorted by name, so that the same tools always give the same bytes, which the provider can cache. */
  tools: Tool[];
  /** Tells the model which searchable tools changed since the last request, when `tools` leaves them out. */
  news?: string;
}

/** The tools of one conversation: which it may call, and which its model is shown. */
export class Toolbox {
  readonly #ctx: Context;
  readonly #allows: (tool: string) => boolean;
  /** The searchable tools at the last `offer()`: each name, with its schema as JSON. */
  #known: Map<string, string> | undefined;
  #isSearching = false;

  constructor(ctx: Context, allows: (tool: string) => boolean) {
    this.#ctx = ctx;
    this.#allows = allows;
  }

  /** `tool_search` and `tool_call` needn't be among the allowed tools, because they reach only those that are. */
  allows(tool: string): boolean {
    return this.#allows(tool) || (this.#isSearching && [SEARCH_TOOL, CALL_TOOL].includes(tool));
  }

  /** Returns the schemas of the best matches, or every name if the query is blank. */
  search(query: string): string {
    const tools = this.#ctx.tools().filter((tool) => isSearchable(tool) && this.#allows(tool.name));
    const names = tools.map(({ name }) => name).sort();
    const found = searchTools(tools, query);
    if (!found) return names.join(", ") || "There are no more tools.";
    if (found.length === 0)
      return `None of ${tools.length} tools matches. Try other words, or an empty query for their names.`;
    const best = found.slice(0, MAX_FOUND).map((tool) => JSON.stringify(toSchema(tool)));
    return [`The best ${best.length} of ${found.length} matches. Call one with ${CALL_TOOL}.`, ...best].join("\n");
  }

  offer(): Offer {
    const all = this.#ctx.tools().sort((a, b) => (a.name < b.name ? -1 : 1));
    const allowed = all.filter((tool) => this.#allows(tool.name) && !isForSearch(tool));
    const before = this.#known;
    this.#known = new Map(allowed.filter(isSearchable).map((tool) => [tool.name, JSON.stringify(toSchema(tool))]));
    const chars = this.#known.values().reduce((sum, schema) => sum + schema.length, 0);
    const forSearch = all.filter(isForSearch);
    this.#isSearching = forSearch.length === 2 && (this.#known.size > MAX_OFFERED.tools || chars > MAX_OFFERED.chars);
    if (!this.#isSearching) return { tools: allowed.map(toSchema) };
    const tools = [...allowed.filter((tool) => !isSearchable(tool)), ...forSearch].map(toSchema);
    return { tools, news: before && describeChanges(before, this.#known) };
  }

  /** Unwraps a `tool_call`, so that the gates, events and hints are those of the tool that it names. */
  resolve(name: string, input: unknown): { name: string; input: unknown; info: ToolInfo | undefined } {
    const tools = this.#ctx.tools();
    const info = tools.find((tool) => tool.name === name);
    if (name !== CALL_TOOL || !info || !isForSearch(info) || !isObject(input) || typeof input.name !== "string")
      return { name, input, info };
    return { name: input.name, input: input.input ?? {}, info: tools.find((tool) => tool.name === input.name) };
  }
}

function describeChanges(before: Map<string, string>, now: Map<string, string>): string | undefined {
  const changed = [...now].filter(([name, schema]) => before.get(name) !== schema);
  const gone = [...before.keys()].filter((name) => !now.has(name));
  const named = (names: string[]): string =>
    names.slice(0, MAX_NEWS.names).join(", ") + (names.length > MAX_NEWS.names ? ", and more" : "");
  const schemas = changed.map(([, schema]) => schema).join("\n");
  const shown = schemas.length <= MAX_NEWS.chars ? schemas : named(changed.map(([name]) => name));
  const parts = [
    changed.length > 0 && `These tools are new or have changed. Call them with ${CALL_TOOL}:\n${shown}`,
    gone.length > 0 && `These tools are gone: ${named(gone)}.`,
  ];
  return parts.filter(Boolean).join("\n") || undefined;
}
