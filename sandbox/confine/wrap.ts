import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { packageFolder } from "../installation.ts";
import { allowsEndpoint, formatEndpoint, isPrivateAddress, parseHostEntry } from "../permissions.ts";
import type { Confinement, Job } from "./job.ts";

/** sandbox-runtime keeps names from leading to loopback and link-local addresses. These are the other private ones. */
const PRIVATE_RANGES = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "198.18.0.0/15", "fc00::/7"];

// Boundary: plugin -> shell. sandbox-runtime takes a line of shell, so the line is fixed, and it reads the command's
// words from a file as data. Descriptor 3 tells the warden that the confinement is up.
const LAUNCHER = [
  'words=(); while IFS= read -r -d "" word; do words+=("$word"); done < "$RHO_WORDS"',
  'export HOME="$RHO_TEMP" TMPDIR="$RHO_TEMP"',
  '[ -z "$RHO_PROXY_ALL" ] || unset NO_PROXY no_proxy',
  'cd "$RHO_CWD" || exit',
  "unset RHO_WORDS RHO_TEMP RHO_PROXY_ALL RHO_CWD OLDPWD",
  "echo >&3",
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the shell expands it.
  'exec "${words[@]}" 3>&-',
].join("\n");

export interface Folders {
  /** The warden's own, which the program can read. */
  own: string;
  /** The program's home and temporary folder. */
  temp: string;
}

export interface Wrapped extends Disposable {
  argv: Job["argv"];
  env: Job["env"];
}

/** Paths are never patterns, whatever characters they hold. */
const literal = (paths: string[]) => paths.map((path) => ({ path, literal: true as const }));

/** Turns a job into the command that runs it confined. Once in a process: sandbox-runtime's manager is a singleton. */
export async function wrap(job: Job, confinement: Confinement, readOnly: string[], folders: Folders): Promise<Wrapped> {
  const { rules, helpers, personal, toolchains } = confinement;
  const { SandboxManager, getDefaultWritePaths } = await import("@anthropic-ai/sandbox-runtime");
  const endpoints = rules.hosts
    .flatMap((entry) => parseHostEntry(entry) ?? [])
    // As for `fetch`, a private address needs its own entry. sandbox-runtime would make an exception for this name.
    .filter(
      ({ host, port }) => !/(^|\.)localhost$/.test(host) || allowsEndpoint(rules.hosts, { host: "127.0.0.1", port }),
    );
  const vendored = join(packageFolder("@anthropic-ai/sandbox-runtime"), "vendor");
  // It would open a temporary folder that is shared with other programs.
  const shared = getDefaultWritePaths().filter((path) => !path.startsWith("/dev/") && existsSync(path));
  const config: SandboxRuntimeConfig = {
    filesystem: {
      // Inside a closed folder, readable ones are mounted last, and would cover the writable ones in them. Closing and
      // opening each writable folder by itself puts it back on top.
      denyRead: literal([...personal, ...rules.hidden, ...rules.writable]),
      allowRead: literal([rules.root, ...rules.writable, ...toolchains, vendored, folders.own]),
      allowWrite: literal([...rules.writable, folders.temp]),
      denyWrite: literal([...readOnly, ...shared]),
    },
    network: {
      allowedDomains: endpoints.map(formatEndpoint),
      deniedDomains: [],
      deniedResolvedAddresses: PRIVATE_RANGES,
      strictAllowlist: true,
    },
    // Named, so that it never searches for them: it would ask npm.
    seccomp: { applyPath: join(vendored, "seccomp", process.arch, "apply-seccomp") },
    javaAgentJarPath: join(vendored, "java-proxy-agent/srt-proxy-agent.jar"),
    bwrapPath: helpers.bwrap,
    socatPath: helpers.socat,
    ripgrep: helpers.rg ? { command: helpers.rg } : undefined,
  };
  // Initializing starts the proxy. With no host to reach, the program gets no way out at all.
  if (endpoints.length > 0) await SandboxManager.initialize(config);
  else SandboxManager.updateConfig(config);
  // Its warnings name a layer that is missing, such as the filter that keeps a program off the user's Unix sockets.
  const gap = SandboxManager.checkDependencies().warnings.find((warning) => warning.includes("seccomp"));
  if (gap) throw new Error(gap);

  const words = join(folders.own, "words");
  writeFileSync(words, job.argv.map((word) => `${word}\0`).join(""));
  const line = await SandboxManager.wrapWithSandbox(LAUNCHER, helpers.bash);
  return {
    argv: [helpers.bash, "-c", `exec ${line}`],
    env: {
      ...job.env,
      // A top-level bash whose stdin is a socket reads ~/.bashrc.
      SHLVL: "1",
      ...(endpoints.length > 0 && { NODE_USE_ENV_PROXY: "1" }),
      RHO_WORDS: words,
      RHO_TEMP: folders.temp,
      RHO_CWD: job.cwd,
      RHO_PROXY_ALL: endpoints.some(({ host }) => isPrivateAddress(host)) ? "1" : "",
    },
    [Symbol.dispose]: () => SandboxManager.cleanupAfterCommand(),
  };
}
