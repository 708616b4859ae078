import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { tryReadText } from "../../base/files.ts";
import { packageFolder } from "../../base/installation.ts";
import { realPath } from "../../base/paths.ts";
import {
  allowsEndpoint,
  canonicalHost,
  type Endpoint,
  formatEndpoint,
  isPrivateAddress,
  parseHostEntry,
} from "../effects/http/hosts.ts";
import type { Confinement, Job, PrivateFolders } from "./job.ts";
import type { HiddenKeys } from "./keys.ts";
import { LAUNCHER } from "./launcher.ts";
import { addExtraMounts, type Cover, splitCommandLine } from "./mounts.ts";
import { bypassForDatabases, formatHosts, formatRelays, listForeignAddresses, planRelays } from "./relays.ts";

/** The private ranges that an allowed host name may not resolve to. sandbox-runtime adds loopback and link-local. */
const PRIVATE_RANGES = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "198.18.0.0/15", "fc00::/7"];

const HOSTS_FILE = "/etc/hosts";

/** The names that bypass the proxy. All other traffic goes to the proxy, which can ask for permission. */
const OWN_LOOPBACK = "localhost,127.0.0.1,::1,0.0.0.0";

/** Resolves to the reason why the program may not connect to `endpoint`, or to undefined if it may. */
export type CheckHost = (endpoint: Required<Endpoint>) => Promise<string | undefined>;

export interface WrapOptions {
  readOnly: string[];
  keys: HiddenKeys;
  /** `own` is the watchdog's scratch folder, which the program can read. */
  folders: PrivateFolders & { own: string };
  /** Environment variables to set once the confinement is up. */
  variables: Record<string, string>;
}

export interface WrappedCommand extends Disposable {
  /** Returns the command. Only bubblewrap has `covers`. */
  toArgv(covers: Cover[]): Job["argv"];
  /** The addresses that the program's network needs for its relays. */
  addresses: string[];
  env: Job["env"];
}

/** Marks paths so that sandbox-runtime doesn't read a `*` or `[` in them as a glob. */
const literal = (paths: string[]) => paths.map((path) => ({ path, literal: true as const }));

/** Turns a job into the command that runs it confined. Call it once per process: `SandboxManager` is a singleton. */
export async function wrap(
  job: Job,
  confinement: Confinement,
  { readOnly, keys, folders, variables }: WrapOptions,
  checkHost: CheckHost,
): Promise<WrappedCommand> {
  const { shell, program } = job;
  const { rules, helpers, personal, toolchains } = confinement;
  const { SandboxManager, getDefaultWritePaths } = await import("@anthropic-ai/sandbox-runtime");
  const endpoints = rules.hosts
    .flatMap((entry) => parseHostEntry(entry) ?? [])
    // As with `fetch`, "localhost" counts only if 127.0.0.1 is listed too. sandbox-runtime alone would allow it.
    .filter(
      ({ host, port }) => !/(^|\.)localhost$/.test(host) || allowsEndpoint(rules.hosts, { host: "127.0.0.1", port }),
    );
  const direct = shell
    ? endpoints.filter(({ host }) => host === "127.0.0.1")
    : (program?.sockets ?? []).flatMap((entry) => parseHostEntry(entry) ?? []);
  const relays = helpers.socat ? planRelays(direct) : [];
  const vendored = join(packageFolder("@anthropic-ai/sandbox-runtime"), "vendor");
  // By default sandbox-runtime lets a program write temporary folders that others share. `denyWrite` gets these.
  const shared = getDefaultWritePaths().filter((path) => !path.startsWith("/dev/") && existsSync(path));
  // Bubblewrap mounts the call's temporary folder at another path instead.
  const extra = [folders.caches, helpers.bwrap ? undefined : program?.callTemp].filter((path) => path !== undefined);
  const withOwnSockets =
    program?.view && helpers.bwrap
      ? (await import("./own-sockets.ts")).restrictToOwnSockets(LAUNCHER, helpers.bwrap, helpers.bash)
      : undefined;
  const config: SandboxRuntimeConfig = {
    filesystem: {
      // If the project is inside a hidden folder, its `allowRead` mount comes last, and makes its writable folders
      // read-only. Listing each of those in both `denyRead` and `allowRead` gets it mounted again on top.
      denyRead: literal([...personal, ...rules.hidden, ...keys.hidden, ...rules.writable]),
      allowRead: literal([rules.root, ...rules.writable, ...toolchains, vendored, folders.own, folders.home, ...extra]),
      allowWrite: literal([...rules.writable, folders.temp, ...extra]),
      denyWrite: literal([...readOnly, ...shared]),
    },
    network: {
      allowedDomains: endpoints.map(formatEndpoint),
      deniedDomains: [],
      deniedResolvedAddresses: PRIVATE_RANGES,
      strictAllowlist: !shell,
      parentProxy: bypassForDatabases(job.upstream, relays),
      ...(withOwnSockets && { allowAllUnixSockets: true }),
      ...(shell && { allowLocalBinding: true }),
    },
    allowPty: shell?.terminal,
    // These paths are given so that sandbox-runtime never searches for them, which would run npm.
    seccomp: { applyPath: join(vendored, "seccomp", process.arch, "apply-seccomp") },
    javaAgentJarPath: join(vendored, "java-proxy-agent/srt-proxy-agent.jar"),
    bwrapPath: helpers.bwrap,
    socatPath: helpers.socat,
    ripgrep: helpers.rg ? { command: helpers.rg } : undefined,
  };
  // Initializing starts the proxy. With no host to reach, the program gets no way out at all.
  const hasProxy = endpoints.length > 0 || shell !== undefined;
  if (hasProxy) {
    await SandboxManager.initialize(config, async ({ host, port = 0 }) => {
      const spelt = URL.parse(`http://${formatEndpoint({ host: canonicalHost(host) })}`)?.hostname;
      const reason = spelt ? await checkHost({ host: canonicalHost(spelt), port }) : "that is not a host";
      return reason === undefined || { allow: false, reason };
    });
  } else SandboxManager.updateConfig(config);
  // sandbox-runtime only warns if it lacks the seccomp filter that blocks the user's Unix sockets. rho refuses to run.
  const gap = SandboxManager.checkDependencies().warnings.find((warning) => warning.includes("seccomp"));
  if (gap) throw new Error(gap);

  const chosen = { ...(shell && { NO_PROXY: OWN_LOOPBACK, no_proxy: OWN_LOOPBACK }), ...variables };
  const assignments = Object.entries(chosen).map(([name, value]) => `${name}=${value}`);
  for (const [name, words] of Object.entries({ words: job.argv, variables: assignments })) {
    writeFileSync(join(folders.own, name), words.map((word) => `${word}\0`).join(""));
  }
  const copies = new Map(keys.copies);
  if (formatHosts(relays) && existsSync(HOSTS_FILE)) {
    writeFileSync(join(folders.own, "hosts"), formatHosts(relays) + tryReadText(HOSTS_FILE));
    copies.set(realPath(HOSTS_FILE), join(folders.own, "hosts"));
  }
  const line = await SandboxManager.wrapWithSandbox(withOwnSockets ?? LAUNCHER, helpers.bash);
  const bubblewrap = helpers.bwrap && splitCommandLine(helpers.bash, line);
  if (withOwnSockets && !bubblewrap?.includes("--disable-userns"))
    throw new Error("sandbox-runtime would let the program make a user namespace");
  const mounts = { sharedMemory: folders.sharedMemory, copies, scratchTmp: shell?.scratchTmp };
  return {
    toArgv: (covers) =>
      bubblewrap ? addExtraMounts(bubblewrap, { ...mounts, covers }) : [helpers.bash, "-c", `exec ${line}`],
    addresses: listForeignAddresses(relays),
    env: {
      ...job.env,
      // Without this, bash takes a socket on stdin for a remote login, and runs ~/.bashrc.
      SHLVL: "1",
      ...(hasProxy && { NODE_USE_ENV_PROXY: "1" }),
      RHO_OWN: folders.own,
      RHO_SOCAT: helpers.socat ?? "",
      RHO_RELAYS: formatRelays(relays),
      RHO_WAITS: program && bubblewrap ? "1" : "",
      RHO_CWD: job.cwd,
      RHO_PROXY_ALL: endpoints.some(({ host }) => isPrivateAddress(host)) ? "1" : "",
    },
    [Symbol.dispose]: () => SandboxManager.cleanupAfterCommand(),
  };
}
