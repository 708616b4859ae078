// `rho mcp`: checks the flags, and serves on stdio or HTTP.
import { addAbortListener, once } from "node:events";
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { isatty } from "node:tty";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { loadMcpToken } from "../../app/project/mcp-token.ts";
import type { Project } from "../../app/project/project.ts";
import type { Service } from "../../app/service/service.ts";
import type { Failure } from "../../base/errors.ts";
import { type Cli, usage } from "../shared/command-line/cli.ts";
import { printWarnings, watchAndOffer } from "../shared/command-line/watch.ts";
import { LOOPBACK_NAMES, parseHostname } from "../shared/listener.ts";
import { bold, lines, t } from "../shared/text.ts";
import { PATIENCE_SECONDS } from "./catalog.ts";
import { Endpoint } from "./endpoint.ts";
import { LineTransport } from "./line-transport.ts";

const DEFAULT_PORT = 7460;

export interface ServeFlags {
  fixedTools?: boolean;
  frozen?: boolean;
  ask: boolean;
  http?: boolean;
  host?: string;
  port?: number;
  allowHost?: string[];
}

function checkFlags(cli: Cli, { http, host, port, allowHost, frozen }: ServeFlags): void {
  if (!http && (host ?? port ?? allowHost) !== undefined)
    throw usage("--host, --port and --allow-host are for `rho mcp --http`.", "Add --http, or leave them out.");
  if (!http && cli.flags.json) throw usage("On stdio, `rho mcp` prints only the protocol.", "Leave out --json.");
  if (frozen && cli.flags.approve)
    throw usage("--frozen proposes nothing, so --approve has nothing to cover.", "Leave one of them out.");
}

function requireHostname(given: string): string {
  const hostname = /[/*@]/.test(given) ? undefined : parseHostname(given);
  if (hostname) return hostname;
  throw usage(`${JSON.stringify(given)} is not a host.`, "Give one name or address, like mcp.example.com.");
}

/** Refuses `/` and the home folder, where some clients start servers: `plugin_try` could read nearly any file there. */
function checkIsProject({ root, folder }: Project): Failure | undefined {
  const isHome = existsSync(homedir()) && root === realpathSync(homedir());
  if ((root !== "/" && !isHome) || existsSync(folder)) return undefined;
  const remedy =
    'A person should add "-C", "PROJECT" to the arguments of rho in the client\'s settings, and restart it.';
  return {
    code: "denied",
    message: `rho was started in ${root}, which is no project, so no tool can be written. ${remedy}`,
  };
}

async function runHttpServer(cli: Cli, service: Service, endpoint: Endpoint, flags: ServeFlags): Promise<void> {
  const { host = "127.0.0.1", port = DEFAULT_PORT, allowHost = [], frozen } = flags;
  const hosts = [host, ...allowHost].map(requireHostname).filter((name) => !["0.0.0.0", "[::]"].includes(name));
  const { token, file } = loadMcpToken(service.project, process.env);
  const { serveOnHttp } = await import("./http.ts");
  await using server = await serveOnHttp(endpoint, { host, port, hosts, token });
  // A token from RHO_MCP_TOKEN is not printed, because this output may go to a service's log.
  cli.show({ url: server.url, ...(file && { token }) }, ({ url }) =>
    lines(t`Serving MCP at ${bold(url)}`, file ? t`Bearer token: ${token}` : "The bearer token is RHO_MCP_TOKEN."),
  );
  if (!LOOPBACK_NAMES.includes(requireHostname(host)))
    cli.notice(
      `This is plain HTTP, so put TLS in front of it. It answers to: ${[...LOOPBACK_NAMES, ...hosts].join(", ")}. --allow-host adds a name.`,
    );
  if (!frozen && !cli.flags.json) return await watchAndOffer(cli, service);
  if (!frozen) await service.proposals.watch();
  if (!cli.signal.aborted) await once(cli.signal, "abort");
}

export async function runMcp(cli: Cli, flags: ServeFlags): Promise<void> {
  checkFlags(cli, flags);
  const { http = false, frozen = false, fixedTools = false, ask } = flags;
  const service = await cli.service({ waitSeconds: PATIENCE_SECONDS });
  printWarnings(service, cli, !frozen);
  const noProject = frozen ? undefined : checkIsProject(service.project);
  cli.notice(noProject?.message);
  // A frozen HTTP server never asks, because the answer could reach a different replica.
  await using endpoint = new Endpoint(service, { frozen, fixedTools, ask: ask && !(frozen && http), noProject });
  if (http) return await runHttpServer(cli, service, endpoint, flags);
  if (isatty(0)) cli.notice("This waits for an MCP client on stdin. `rho mcp install CLIENT` sets one up.");
  if (!frozen) await service.proposals.watch();
  await serveOnStdio(endpoint, cli.signal);
}

async function serveOnStdio(endpoint: Endpoint, signal: AbortSignal): Promise<void> {
  const transport = new LineTransport(process.stdin, process.stdout);
  const serving = serveStdio((context) => endpoint.createNotifyingServer(context), { transport });
  using _stop = addAbortListener(signal, () => void serving.close());
  await transport.finished;
  await serving.close();
}
