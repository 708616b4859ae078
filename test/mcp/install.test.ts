// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the clients' own variables.
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { BIN, project, startRho } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { connect } from "./support.ts";

const read = (...path: string[]) => fs.readFileSync(join(...path), "utf8");

function link(target: string, path: string) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.symlinkSync(target, path);
}

/** A user with rho on the PATH, and its state in the default place. */
function user(files = {}) {
  const at = project(files);
  link(BIN, join(at.base, "bin/rho"));
  const env = { HOME: at.base, PATH: join(at.base, "bin") };
  async function install(args: string, more = {}) {
    const running = at.begin(["mcp", "install", ...args.split(" "), "--json"], { env: { ...env, ...more } });
    return JSON.parse((await running.done).stdout);
  }
  return { ...at, env, install };
}

test("each client gets its own file and fields, with no path of this machine", async () => {
  using at = user();
  const names = ["claude", "codex", "cursor", "vscode", "pi"];
  for (const result of await Promise.all(names.map((name) => at.install(name))))
    expect(result).toMatchObject({ change: "added", notes: [] });
  const rho = { command: "rho", args: ["mcp"] };
  const inEditor = { rho: { type: "stdio", command: "rho", args: ["mcp", "-C", "${workspaceFolder}"] } };
  const json = (file) => JSON.parse(read(at.root, file));
  expect(json(".mcp.json")).toEqual({ mcpServers: { rho: { type: "stdio", ...rho } } });
  expect(json(".cursor/mcp.json")).toEqual({ mcpServers: inEditor });
  expect(json(".vscode/mcp.json")).toEqual({ servers: inEditor });
  expect(json(".pi/mcp.json")).toEqual({ mcpServers: { rho: { ...rho, exposure: "direct", timeout: 900 } } });
  expect(parse(read(at.root, ".codex/config.toml"))).toEqual({
    mcp_servers: { rho: { ...rho, startup_timeout_sec: 60, tool_timeout_sec: 900 } },
  });
});

test("--print names the user's file by the client's own variable, and writes nothing", async () => {
  using at = user();
  const [moved, before] = [join(at.base, "moved"), fs.readdirSync(at.base, { recursive: true })];
  const places = [
    ["claude", {}, ".claude.json"],
    ["claude", { CLAUDE_CONFIG_DIR: moved }, "moved/.claude.json"],
    ["codex", { CODEX_HOME: moved }, "moved/config.toml"],
    ["cursor", {}, ".cursor/mcp.json"],
    ["pi", { PI_CODING_AGENT_DIR: "~/moved" }, "moved/mcp.json"],
  ];
  const printed = await Promise.all(places.map(([name, env]) => at.install(`${name} --user --print`, env)));
  expect(printed.map(({ file }) => file)).toEqual(places.map(([, , file]) => join(at.base, file)));
  const { stdout } = await at.begin(["mcp", "--no-ask", "install", "claude", "--print"], { env: at.env }).done;
  expect(JSON.parse(stdout).mcpServers.rho.args).toEqual(["mcp", "--no-ask"]);
  expect(fs.readdirSync(at.base, { recursive: true })).toEqual(before);
  expect((await at.install("claude --http")).error.code).toBe("usage");
});

// What is between ‹ and › is added, and what is between « and » is taken out.
const EDITS = [
  [
    "a BOM, CRLF, tabs, comments and a trailing comma",
    "vscode",
    `\uFEFF// Mine
{
\t"servers": {
\t\t"a":   {"command":"a", "args":[ 1 ]}, // a, b‹
\t\t"rho": {
\t\t\t"type": "stdio",
\t\t\t"command": "rho",
\t\t\t"args": ["mcp", "-C", "\${workspaceFolder}"]
\t\t},›
\t}, "inputs": []
}`.replaceAll("\n", "\r\n"),
  ],
  [
    "no servers yet, and a comment after the last value",
    "cursor",
    `{
    "id": 12345678901234567890‹,› // one, two‹
    "mcpServers": {
        "rho": {
            "type": "stdio",
            "command": "rho",
            "args": ["mcp", "-C", "\${workspaceFolder}"]
        }
    }›
}
`,
  ],
  ["one line", "claude", `{"mcpServers":{"a":{}‹, "rho": {"type":"stdio","command":"rho","args":["mcp"]}›}}`],
  [
    "the user's own fields, variables and flags",
    "pi",
    `{ "mcpServers": { "rho": {
  "exposure": "deferred",
  "command": «"node"»‹"rho"›,
  "args": [«"/old/rho.js", »"--safe", "mcp", "--fixed-tools"],
  "env": { "TZ": "UTC" }‹,
  "timeout": 900›
} } }`,
  ],
  [
    "a string that looks like the entry, and no last line end",
    "codex",
    `\uFEFFnotes = """
[mcp_servers.rho]
"""

[mcp_servers.a] # mine
command = 'a'‹

[mcp_servers.rho]
command = "rho"
args = ["mcp"]
startup_timeout_sec = 60
tool_timeout_sec = 900
›`.replaceAll("\n", "\r\n"),
  ],
  [
    "the user's own keys and tables",
    "codex",
    `[ mcp_servers."rho" ]
  command = «"/old#1/rho"»‹"rho"›  # the launcher
  args = [
    "mcp", # = serve
  ]
  tool_timeout_sec = 30.0‹
  startup_timeout_sec = 60›

# Mine
[mcp_servers.rho.env]
TZ = "UTC"
`,
  ],
  [
    "dotted keys",
    "codex",
    `mcp_servers.rho.command = "rho"
mcp_servers.rho.args = ["mcp"]
mcp_servers.rho.tool_timeout_sec = 5‹
mcp_servers.rho.startup_timeout_sec = 60›
model = "m"
`,
  ],
  [
    "an inline entry",
    "codex",
    `[mcp_servers]
rho = { command = «"old"»‹"rho"›, args = ["mcp"], tool_timeout_sec = 5‹, startup_timeout_sec = 60› } # mine
a = {command="a"}
`,
  ],
];
const FILES = {
  claude: ".mcp.json",
  codex: ".codex/config.toml",
  cursor: ".cursor/mcp.json",
  vscode: ".vscode/mcp.json",
  pi: ".pi/mcp.json",
};

test.concurrent.for(EDITS)("the rest of a file stays, with %s", async ([, client, marked], { expect }) => {
  using at = user({ [FILES[client]]: marked.replace(/‹.*?›|[«»]/gs, "") });
  expect((await at.install(client)).change).toMatch(/added|updated/);
  expect(read(at.root, FILES[client])).toBe(marked.replace(/«.*?»|[‹›]/gs, ""));
});

test.concurrent.for([
  ["claude", '{\n"key": "sk-secret" "b": 1}', "it is not valid JSON (line 2: comma expected)"],
  ["claude", Buffer.from("\uFEFF{}", "utf16le"), "it is not saved as UTF-8"],
  ["vscode", '{"servers": []}', "its servers is not a set of servers by name"],
  ["pi", '{"mcpServers": {"rho": {"url": "https://example.com"}}}', "is reached by a URL"],
  ["cursor", '{"mcpServers": {"rho": {"command": "other"}}}', "runs something other than `rho mcp`"],
  ["codex", "a = 1\nkey = sk-secret", "it is not valid TOML (line 2"],
  ["codex", 'mcp_servers = { a = { command = "a" } }', "its mcp_servers is an inline table"],
])("a file that can't be used is left alone: %s %#", async ([client, content, why], { expect }) => {
  using at = user({ [FILES[client]]: content });
  const { error } = await at.install(client);
  expect(error).toEqual({ code: "invalid_settings", message: expect.stringContaining(why) });
  expect(error.message).not.toContain("sk-secret");
  expect(fs.readFileSync(join(at.root, FILES[client]))).toEqual(Buffer.from(content));
});

test("a user's link and mode are kept, and a second run writes nothing", async () => {
  using at = user();
  const [file, real] = [join(at.base, ".codex/config.toml"), join(at.base, "dotfiles/codex.toml")];
  writeFiles(at.base, { "dotfiles/codex.toml": 'model = "m"\n' });
  fs.chmodSync(real, 0o640);
  link(real, file);
  expect(await at.install("codex --user", { RHO_HOME: at.home })).toMatchObject({ file, change: "added" });
  const { ino, mode } = fs.statSync(real);
  expect([fs.readlinkSync(file), mode & 0o777]).toEqual([real, 0o640]);
  expect(parse(read(real)).mcp_servers.rho.env).toEqual({ RHO_HOME: at.home });
  expect(await at.install("codex --user")).toMatchObject({
    change: "none",
    notes: [expect.stringContaining("keeps its RHO_HOME")],
  });
  expect(fs.statSync(real).ino).toBe(ino);
});

test("a repository's link is followed only to its own files", async () => {
  using at = user({ ".git/config": "", "shared/pi.json": "// Ours\n{}" });
  writeFiles(at.base, { "mine/settings.json": "{}" });
  link("../mine/settings.json", join(at.root, ".mcp.json"));
  link("../absent", join(at.root, ".cursor"));
  link("../.git/config", join(at.root, ".codex/config.toml"));
  link("../shared/pi.json", join(at.root, ".pi/mcp.json"));
  const [inside, ...outside] = await Promise.all(["pi", "claude", "cursor", "codex"].map((name) => at.install(name)));
  expect(outside.map(({ error }) => error?.code)).toEqual(["denied", "denied", "denied"]);
  expect([read(at.base, "mine/settings.json"), read(at.root, ".git/config")]).toEqual(["{}", ""]);
  expect(fs.existsSync(join(at.base, "absent"))).toBe(false);
  expect(read(at.root, "shared/pi.json")).toContain('"rho"');
  expect(inside.notes).toEqual([expect.stringContaining("pi reads only plain JSON")]);
});

test("a project's own rho is named without a path of this machine", async () => {
  using at = user();
  link(BIN, join(at.root, "node_modules/.bin/rho"));
  const env = { PATH: join(at.root, "node_modules/.bin") };
  const entries = await Promise.all(
    ["claude", "cursor --plugins tools", "claude --user"].map(
      async (args) => JSON.parse((await at.install(`${args} --print`, env)).text).mcpServers.rho,
    ),
  );
  expect(entries.map(({ command, args }) => [command, ...args])).toEqual([
    ["npx", "--no-install", "rho", "mcp"],
    ["${workspaceFolder}/node_modules/.bin/rho", "mcp", "-C", "${workspaceFolder}", "--plugins", "./tools"],
    [process.execPath, BIN, "mcp"],
  ]);
});

test("from a clone, the entry starts a server with this RHO_HOME and these plugins, given no environment", async () => {
  await using rho = await startRho({ "tools/.keep": "", "src/.keep": "" });
  await rho.install("greet", 'return "hi";');
  const { notes } = await rho.json("mcp", "install", "codex", "--plugins", "tools", "--fixed-tools");
  expect(notes).toEqual([expect.stringContaining("paths of this machine")]);
  const { command, args, env } = parse(read(rho.root, FILES.codex)).mcp_servers.rho;
  const started = { command, args, cwd: join(rho.root, "src"), env: { ...env, HOME: rho.base, PATH: "" } };
  await using mcp = await connect(new StdioClientTransport({ ...started, stderr: "ignore" }), {});
  expect(await mcp.names()).not.toContain("greet");
  expect(await mcp.text("call_tool", { name: "greet", input: {} })).toBe("hi");
  expect(await mcp.text("plugin_write", { path: "notes.md", content: "here" })).toContain("notes.md");
  expect(read(rho.root, "tools/notes.md")).toBe("here");
});
