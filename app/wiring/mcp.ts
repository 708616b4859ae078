import { McpServers } from "../../capabilities/mcp/mcp.ts";
import type { Launch, Source } from "../../capabilities/mcp/options.ts";
import type { Shell } from "../../capabilities/shell/shell.ts";
import type { Ask } from "../../kernel/capability.ts";
import type { Accepted } from "../project-settings/accepted.ts";
import { type ProjectSettings, readSettingsFile } from "../project-settings/settings.ts";
import type { Configuration } from "./configuration.ts";

// Boundary: project -> host. An accepted command can name a script that the agent later rewrites, so the server is
// confined like the agent's shell.
const launchConfined =
  (shell: Shell, ask: Ask, name: string): Launch =>
  ({ command = "", args = [], env }, io) =>
    shell.start({
      ...io,
      who: `The project's MCP server ${JSON.stringify(name)}`,
      args: ['exec "$0" "$@"', command, ...args],
      variables: env,
      isServer: true,
      confirm: (question) => ask(question, io.signal),
      onRefusal: (reason) => io.onOutput("stderr", Buffer.from(`${reason}\n`)),
    });

/** Combines the user's MCP servers and the project's. Unless the agent runs, RHO.md is not read until one is needed. */
export function createMcpServers(configuration: Configuration, shell: Shell, accepted: Accepted): McpServers {
  const { options, project, settings: userSettings, projectSettings, ask } = configuration;
  const listSources = ({ mcpServers }: ProjectSettings): Source[] => [
    ...Object.entries(userSettings.mcpServers ?? {}).map(([name, settings]) => ({ name, settings })),
    ...Object.entries(mcpServers).map(
      ([name, { kind, text, command, args, env, url, headers }]): Source => ({
        name,
        settings: { command, args, env, url, headers },
        isAccepted: (signal) => accepted.confirm({ kind, text }, ask, signal),
        launch: launchConfined(shell, ask, name),
      }),
    ),
  ];
  const sources = (): Source[] | Promise<Source[]> =>
    options.agent ? listSources(projectSettings) : readSettingsFile(project).then(listSources);
  return new McpServers({ sources, wanted: options.tools, root: project.root, env: process.env });
}
