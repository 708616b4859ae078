import type { Launch } from "../../capabilities/mcp/launch.ts";
import { McpServers, type Source } from "../../capabilities/mcp/mcp.ts";
import type { ServerSettings } from "../../capabilities/mcp/settings.ts";
import type { Shell } from "../../capabilities/shell/shell.ts";
import type { Ask } from "../../kernel/capability.ts";
import type { App, AppOptions } from "../app.ts";
import { type ProjectSettings, readSettingsFile } from "../project-settings/settings.ts";

// Boundary: project -> host. Accepted text can name a script that the agent rewrites, so it runs as the agent's shell does.
const confinedBy =
  (shell: Shell, ask: Ask, name: string): Launch =>
  ({ command = "", args = [], env }, plumbing) =>
    shell.start({
      ...plumbing,
      who: `The project's MCP server ${JSON.stringify(name)}`,
      args: ['exec "$0" "$@"', command, ...args],
      variables: env,
      isServer: true,
      confirm: (question) => ask(question, plumbing.signal),
      onRefusal: (reason) => plumbing.onOutput("stderr", Buffer.from(`${reason}\n`)),
    });

/** The user's MCP servers, and then the project's. Outside the agent, RHO.md is read only once one is needed. */
export function mcpServersOf(
  app: App,
  own: Record<string, ServerSettings> | undefined,
  ask: Ask,
  { agent, tools }: AppOptions,
): McpServers {
  const withProjects = ({ mcpServers }: ProjectSettings): Source[] => [
    ...Object.entries(own ?? {}).map(([name, settings]) => ({ name, settings })),
    ...Object.entries(mcpServers).map(
      ([name, { kind, text, command, args, env, url, headers }]): Source => ({
        name,
        settings: { command, args, env, url, headers },
        isAccepted: (asker, signal) => app.accepted.accepted(kind, text, asker, signal),
        launch: confinedBy(app.shell, ask, name),
      }),
    ),
  ];
  const sources = (): Source[] | Promise<Source[]> =>
    agent ? withProjects(app.projectSettings) : readSettingsFile(app.project).then(withProjects);
  return new McpServers({ sources, wanted: tools, root: app.project.root, env: process.env, ask });
}
