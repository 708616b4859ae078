// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the shell expands them.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { packageFolder } from "../../base/installation.ts";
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
import { addExtraMounts } from "./mounts.ts";

/** The private ranges that an allowed host name may not resolve to. sandbox-runtime adds loopback and link-local. */
const PRIVATE_RANGES = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "198.18.0.0/15", "fc00::/7"];

// Boundary: plugin -> shell. sandbox-runtime runs only shell text, so it gets this fixed script, which reads the
// command's arguments from a file as data. `echo >&3` tells the watchdog that the confinement is up.
const LAUNCHER = [
  // Descriptors that rho itself inherited must not reach the program.
  'for fd in /dev/fd/*; do fd=${fd##*/}; [[ $fd == [0-3] || $fd == *[!0-9]* ]] || eval "exec $fd>&-"; done',
  'words=(); while IFS= read -r -d "" word; do words+=("$word"); done < "$RHO_OWN/words"',
  '[ -z "$RHO_PROXY_ALL" ] || unset NO_PROXY no_proxy',
  // The program has its own loopback. Each allowed port on the machine's loopback is relayed to it through the proxy.
  "for port in $RHO_RELAYED; do",
  "  token=${HTTP_PROXY%@*}; printf -v listening '0100007F:%04X 00000000:0000 0A' $port",
  '  relay="PROXY:127.0.0.1:127.0.0.1:$port,proxyport=${HTTP_PROXY##*:},proxyauth=srt:${token##*:}"',
  '  "$RHO_SOCAT" "TCP4-LISTEN:$port,bind=127.0.0.1,fork" "$relay" >/dev/null 2>&1 3>&- &',
  '  until [[ $(</proc/net/tcp) == *"$listening"* ]]; do kill -0 $! 2>/dev/null || break; done',
  "done",
  'cd "$RHO_CWD" || exit',
  'while IFS= read -r -d "" word; do export -- "$word"; done < "$RHO_OWN/variables"',
  // Java ignores HOME and TMPDIR, and can't write the folders that it would use.
  `export JAVA_TOOL_OPTIONS="-Duser.home='$HOME' -Djava.io.tmpdir='$TMPDIR' $JAVA_TOOL_OPTIONS"`,
  "unset RHO_OWN RHO_PROXY_ALL RHO_RELAYED RHO_SOCAT RHO_CWD OLDPWD",
  "echo >&3",
  'exec "${words[@]}" 3>&-',
].join("\n");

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
  argv: Job["argv"];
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
  const { shell } = job;
  const { rules, helpers, personal, toolchains } = confinement;
  const { SandboxManager, getDefaultWritePaths } = await import("@anthropic-ai/sandbox-runtime");
  const endpoints = rules.hosts
    .flatMap((entry) => parseHostEntry(entry) ?? [])
    // As with `fetch`, "localhost" counts only if 127.0.0.1 is listed too. sandbox-runtime alone would allow it.
    .filter(
      ({ host, port }) => !/(^|\.)localhost$/.test(host) || allowsEndpoint(rules.hosts, { host: "127.0.0.1", port }),
    );
  const vendored = join(packageFolder("@anthropic-ai/sandbox-runtime"), "vendor");
  // By default sandbox-runtime lets a program write temporary folders that others share. `denyWrite` gets these.
  const shared = getDefaultWritePaths().filter((path) => !path.startsWith("/dev/") && existsSync(path));
  const config: SandboxRuntimeConfig = {
    filesystem: {
      // If the project is inside a hidden folder, its `allowRead` mount comes last, and makes its writable folders
      // read-only. Listing each of those in both `denyRead` and `allowRead` gets it mounted again on top.
      denyRead: literal([...personal, ...rules.hidden, ...keys.hidden, ...rules.writable]),
      allowRead: literal([rules.root, ...rules.writable, ...toolchains, vendored, folders.own, folders.home]),
      allowWrite: literal([...rules.writable, folders.temp, ...(folders.caches ? [folders.caches] : [])]),
      denyWrite: literal([...readOnly, ...shared]),
    },
    network: {
      allowedDomains: endpoints.map(formatEndpoint),
      deniedDomains: [],
      deniedResolvedAddresses: PRIVATE_RANGES,
      strictAllowlist: !shell,
      ...(shell && { parentProxy: shell.upstream, allowLocalBinding: true }),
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
  const relayed = endpoints.flatMap(({ host, port }) => (shell && helpers.socat && host === "127.0.0.1" && port) || []);
  const line = await SandboxManager.wrapWithSandbox(LAUNCHER, helpers.bash);
  const mounts = { sharedMemory: folders.sharedMemory, copies: keys.copies, scratchTmp: shell?.scratchTmp };
  return {
    argv: helpers.bwrap ? addExtraMounts(helpers.bash, line, mounts) : [helpers.bash, "-c", `exec ${line}`],
    env: {
      ...job.env,
      // Without this, bash takes a socket on stdin for a remote login, and runs ~/.bashrc.
      SHLVL: "1",
      ...(hasProxy && { NODE_USE_ENV_PROXY: "1" }),
      RHO_OWN: folders.own,
      RHO_SOCAT: helpers.socat ?? "",
      RHO_RELAYED: relayed.join(" "),
      RHO_CWD: job.cwd,
      RHO_PROXY_ALL: endpoints.some(({ host }) => isPrivateAddress(host)) ? "1" : "",
    },
    [Symbol.dispose]: () => SandboxManager.cleanupAfterCommand(),
  };
}
