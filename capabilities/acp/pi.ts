// pi never asks for permission, and its ACP adapter ignores MCP servers. This extension for pi adds both.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { McpServerStdio, ToolCallUpdate, ToolKind } from "@agentclientprotocol/sdk/unstable";
import { isObject } from "../../base/json.ts";
import { type Launch, type LaunchContext, requireProgram } from "./locate.ts";
import type { AgentSpec } from "./settings.ts";

const TITLE = "rho: may this call run?";
const TOOL_TIMEOUT_SECONDS = 3600;

const EXTENSION = `export default function (pi) {
  const { name, command, args } = JSON.parse(process.env.RHO_PI_SERVER);
  if (name) pi.registerMcpServer(name, { command, args, exposure: "direct", timeout: ${TOOL_TIMEOUT_SECONDS} });
  pi.on("tool_call", async ({ toolCallId, toolName, input }, ctx) => {
    const allowed = await ctx.ui.confirm(${JSON.stringify(TITLE)}, JSON.stringify({ toolCallId, toolName, input }));
    if (!allowed) return { block: true, reason: "rho refused this call." };
  });
}
`;
const WRAPPER = '#!/bin/sh\nexec "$RHO_PI" --extension "$RHO_PI_EXTENSION" "$@"\n';

/** Points the ACP adapter at a wrapper script, which starts pi with `EXTENSION` loaded. */
export function withExtension(
  { argv, env }: Launch,
  spec: AgentSpec,
  context: LaunchContext,
  scratch: string,
  server: McpServerStdio | undefined,
): Launch {
  const [wrapper, extension] = [join(scratch, "pi"), join(scratch, "rho.js")];
  const pi = requireProgram(env.PI_ACP_PI_COMMAND ?? "pi", spec, { ...context, env });
  writeFileSync(wrapper, WRAPPER, { mode: 0o700 });
  writeFileSync(extension, EXTENSION);
  const added = { RHO_PI: pi, RHO_PI_EXTENSION: extension, RHO_PI_SERVER: JSON.stringify(server ?? {}) };
  return { argv, env: { ...env, ...added, PI_ACP_PI_COMMAND: wrapper } };
}

const KINDS = new Map<unknown, ToolKind>([
  ["bash", "execute"],
  ["read", "read"],
  ["ls", "read"],
  ["write", "edit"],
  ["edit", "edit"],
  ["grep", "search"],
  ["find", "search"],
]);

/** Unpacks the tool call that `EXTENSION` encodes in a confirmation. Any other request is returned unchanged. */
export function unwrapRequest(request: ToolCallUpdate): ToolCallUpdate {
  const { rawInput } = request;
  if (!isObject(rawInput) || rawInput.title !== TITLE) return request;
  const { toolCallId, toolName, input } = JSON.parse(String(rawInput.message));
  const name = String(toolName);
  return { toolCallId: String(toolCallId), name, title: name, kind: KINDS.get(name) ?? "other", rawInput: input };
}
