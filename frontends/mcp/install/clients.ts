// For each client of `rho mcp install`: its settings files, their syntax, and what rho's entry in them needs.
import { homedir } from "node:os";
import { join } from "node:path";
import type { Table } from "./format.ts";

/** A plugin's call, a build or a person's answer can each outlast the minute that these clients allow by default. */
const TOOL_TIMEOUT_SECONDS = 900;
/** bin/rho.js may first have to download Node. */
const STARTUP_TIMEOUT_SECONDS = 60;

export interface Client {
  title: string;
  /** `jsonc` may have comments and trailing commas. */
  syntax: "json" | "jsonc" | "toml";
  /** The top-level key that holds the servers. */
  servers: string;
  projectFile: string;
  userFile(env: NodeJS.ProcessEnv): string;
  /** Fields that are added to rho's entry, unless the user has already set them. */
  defaults: Table;
  /** The working directory that the client gives a server: the project's root, a folder in the project, or any. */
  startsIn: "root" | "project" | "anywhere";
  /** How the client expands variables. "braces": `${NAME}` in any field. "env": `$NAME` in `env`, with `$$` for `$`. */
  expands?: "braces" | "env";
  /** The "Next:" hint to print after writing `projectFile` or `userFile`. */
  next: { project: string; user: string };
}

const settingsFolder = (env: NodeJS.ProcessEnv): string =>
  process.platform === "darwin"
    ? join(homedir(), "Library/Application Support")
    : env.XDG_CONFIG_HOME || join(homedir(), ".config");

export const CLIENTS = {
  claude: {
    title: "Claude Code",
    syntax: "json",
    servers: "mcpServers",
    projectFile: ".mcp.json",
    userFile: (env) => join(env.CLAUDE_CONFIG_DIR || homedir(), ".claude.json"),
    defaults: { type: "stdio" },
    startsIn: "project",
    expands: "braces",
    next: {
      project: "Start `claude` in this project, and accept the server rho when it asks. `/mcp` shows it.",
      user: "Start `claude` again. `/mcp` shows the server.",
    },
  },
  codex: {
    title: "Codex",
    syntax: "toml",
    servers: "mcp_servers",
    projectFile: ".codex/config.toml",
    userFile: (env) => join(env.CODEX_HOME || join(homedir(), ".codex"), "config.toml"),
    defaults: { startup_timeout_sec: STARTUP_TIMEOUT_SECONDS, tool_timeout_sec: TOOL_TIMEOUT_SECONDS },
    startsIn: "project",
    next: {
      project:
        "Start `codex` in this project, and trust the folder: until then it ignores this file. `/mcp` shows the server.",
      user: "Start `codex` again. `/mcp` shows the server.",
    },
  },
  cursor: {
    title: "Cursor",
    syntax: "jsonc",
    servers: "mcpServers",
    projectFile: ".cursor/mcp.json",
    userFile: () => join(homedir(), ".cursor/mcp.json"),
    defaults: { type: "stdio" },
    startsIn: "anywhere",
    expands: "braces",
    next: {
      project: "Open this project in Cursor, and switch rho on among the MCP servers in its settings.",
      user: "Restart Cursor. Its settings list rho among the MCP servers.",
    },
  },
  vscode: {
    title: "VS Code",
    syntax: "jsonc",
    servers: "servers",
    projectFile: ".vscode/mcp.json",
    userFile: (env) => join(settingsFolder(env), "Code/User/mcp.json"),
    defaults: { type: "stdio" },
    startsIn: "anywhere",
    expands: "braces",
    next: {
      project: "Open this project in VS Code, run `MCP: List Servers`, and start rho.",
      user: "Open a folder in VS Code, run `MCP: List Servers`, and start rho.",
    },
  },
  pi: {
    title: "pi",
    syntax: "json",
    servers: "mcpServers",
    projectFile: ".pi/mcp.json",
    userFile: (env) => join((env.PI_CODING_AGENT_DIR || "~/.pi/agent").replace(/^~(?=\/|$)/, homedir), "mcp.json"),
    // Without `exposure: "direct"`, only pi's scripts see MCP tools, not the model.
    defaults: { exposure: "direct", timeout: TOOL_TIMEOUT_SECONDS },
    startsIn: "root",
    expands: "env",
    next: {
      project:
        "Start `pi` in the project's top folder, and trust it: until then pi ignores this file. `/mcp` shows the server.",
      user: "Start `pi`, or type `/reload` in it. `/mcp` shows the server.",
    },
  },
} satisfies Record<string, Client>;

export type ClientName = keyof typeof CLIENTS;
