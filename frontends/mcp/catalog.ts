// Lists and searches tools in the form that an MCP client sees.

import type { ListToolsResult, Tool } from "@modelcontextprotocol/server";
import * as Type from "typebox/type";
import { CALL_TOOL, FIND_TOOLS, type ServedTool } from "../../app/service/served-tools.ts";
import { strictObject } from "../../base/schema.ts";
import { byName } from "../../base/text.ts";
import { searchTools } from "../../base/tool-search.ts";

/** How long a call waits for a person before it returns. Many clients time a call out after a minute. */
export const PATIENCE_SECONDS = 45;

/** A page of `tools/list` is as large as every client can take, because some never ask for a second page. */
const PAGE_CHARS = 2 * 2 ** 20;
const MAX_FOUND = 20;

export const FINDER: ServedTool = {
  name: FIND_TOOLS,
  description:
    "Finds this project's tools, with their input schemas, also those that were approved after your list of tools " +
    `was made. Call one with ${CALL_TOOL}.`,
  parameters: strictObject({
    query: Type.Optional(
      Type.String({ description: "A few words on what it should do. Leave it out for all.", maxLength: 500 }),
    ),
  }),
  readOnly: true,
  openWorld: false,
};

export const CALLER: ServedTool = {
  name: CALL_TOOL,
  description: `Calls one of this project's tools by name, whether or not it is in your list. ${FIND_TOOLS} shows them.`,
  parameters: strictObject({
    name: Type.String({ description: "The tool's name" }),
    input: Type.Optional(
      Type.Unsafe({ type: "object", description: "The tool's input, as its schema says", additionalProperties: true }),
    ),
  }),
  // This can call any tool, so clients are told that it may write and may reach outside the project.
  readOnly: false,
  openWorld: true,
};

const toMcpTool = ({ name, description, parameters, readOnly, openWorld }: ServedTool): Tool => ({
  name,
  description,
  // OpenAI rejects the whole model request if one tool's schema has no `properties`.
  inputSchema: ("properties" in parameters ? parameters : { ...parameters, properties: {} }) as Tool["inputSchema"],
  annotations: { readOnlyHint: readOnly, destructiveHint: !readOnly, openWorldHint: openWorld },
});

/** Returns the page after the tool named `cursor`. Tools are sorted, so the same tools always give the same list. */
export function listPage(served: ServedTool[], cursor = ""): ListToolsResult {
  const rest = [FINDER, CALLER, ...served].filter(({ name }) => name > cursor).sort((a, b) => byName(a.name, b.name));
  const tools: Tool[] = [];
  let chars = 0;
  for (const tool of rest.map(toMcpTool)) {
    chars += JSON.stringify(tool).length;
    if (chars > PAGE_CHARS && tools.length > 0) return { tools, nextCursor: tools.at(-1)?.name };
    tools.push(tool);
  }
  return { tools };
}

/** Returns the best matches in full, and only the names of the rest. */
export function findTools(served: ServedTool[], query = ""): { tools: Tool[]; more?: string[]; next?: string } {
  const all = served.filter(({ plugin }) => plugin !== undefined);
  const found = searchTools(all, query) ?? all;
  const more = found.slice(MAX_FOUND).map(({ name }) => name);
  return {
    tools: found.slice(0, MAX_FOUND).map(toMcpTool),
    ...(more.length > 0 && { more, next: "Give one of those names as the query, to see its schema." }),
    ...(found.length === 0 && {
      next: all.length > 0 ? `None of ${all.length} matches. Leave out the query to see all.` : "No plugin is active.",
    }),
  };
}
