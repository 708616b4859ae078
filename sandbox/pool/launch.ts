import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { RhoError } from "../../base/errors.ts";
import { builtFile, INSTALLATION } from "../../base/installation.ts";
import { realPath } from "../../base/paths.ts";
import { findIsolatedVm, ISOLATED_VM_VERSION } from "../../bin/locate.js";
import type { Region } from "../protocol.ts";
import { SYSTEM_ZONE_FILE } from "../region.ts";

/** Where Node's shared libraries may be. Inside bubblewrap, a worker sees little else but Node and its own files. */
const SYSTEM_PATHS = ["/usr", "/lib", "/lib64", "/nix/store", "/gnu/store", "/etc/ld.so.cache"];

/** In MB. isolated-vm's default is so small that code which allocates heavily runs a third slower than in Node. */
const YOUNG_HEAP_FLAG = "--max-semi-space-size=2";

/**
 * V8 would optimize WebAssembly on other threads, which go on after the call and use time and memory during the next
 * plugin's. Instead the call waits for it, and so it is done only for functions ten times as hot as V8's default.
 */
const WEBASSEMBLY_FLAGS = ["--wasm-sync-tier-up", "--wasm-tiering-budget=130000000"];

export const unavailable = (problem: string): RhoError =>
  new RhoError("sandbox_unavailable", { problem, remedy: "`rho doctor` says how to fix it." });

/** Finds isolated-vm's native addon for workers. The host process never loads it. */
export function findAddon(env: NodeJS.ProcessEnv): string {
  const folder = findIsolatedVm(INSTALLATION, env);
  if (!folder) throw unavailable(`isolated-vm ${ISOLATED_VM_VERSION} is not installed.`);
  try {
    return realpathSync(createRequire(join(folder, "package.json"))("node-gyp-build").path(folder));
  } catch {
    throw unavailable(`isolated-vm has no build for Node ${process.version} on ${process.platform} ${process.arch}.`);
  }
}

interface NodeOptions {
  bubblewrap: string | undefined;
  region: Region | undefined;
  /** Node's flags, the script and its arguments. Without bubblewrap, "lifeline" follows them. */
  args: string[];
  /** The files of rho's that the process needs. */
  files: string[];
  /** Bubblewrap's options for whatever else it may see. */
  mounts?: string[];
  env?: NodeJS.ProcessEnv;
  /** A worker makes a line to its companions, as descriptor 5. A companion is given the far end, as descriptor 1. */
  line?: "make" | Socket;
}

/**
 * Starts Node, inside `bubblewrap` if given, with little but `TZ` and `LC_ALL` set. Descriptor 0 closes when the host
 * dies, 2 takes crash messages, 3 carries frames, and 4 gives bubblewrap's child pid.
 */
export function launchNode({ bubblewrap, region, args, files, mounts = [], env, line }: NodeOptions): ChildProcess {
  const node = realpathSync(process.execPath);
  const [lifeline, info] = bubblewrap ? (["ignore", "pipe"] as const) : (["pipe", "ignore"] as const);
  const stdio: StdioOptions =
    line === "make"
      ? [lifeline, "ignore", "pipe", "pipe", info, "pipe"]
      : [lifeline, line ?? "ignore", "pipe", "pipe", info];
  // `detached` keeps Ctrl-C from reaching the process. The host handles it, and it must not look like a crash.
  const options = { env: { ...env, TZ: region?.timeZone, LC_ALL: region?.locale }, cwd: "/", detached: true, stdio };
  if (!bubblewrap) return spawn(node, [...args, "lifeline"], options);
  const systemZone = realPath(SYSTEM_ZONE_FILE);
  // `TZ` may name a file, as in TZ=:/etc/localtime.
  const namedZone = /^:?(\/.+)/.exec(region?.timeZone ?? "")?.[1] ?? SYSTEM_ZONE_FILE;
  const zones = namedZone === SYSTEM_ZONE_FILE ? [systemZone] : [systemZone, namedZone];
  const show = (paths: string[]): string[] => paths.flatMap((path) => ["--ro-bind-try", path, path]);
  const confinement = [
    ["--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL", "--info-fd", "4"],
    // A project may lie in a system folder, and Node or rho in a project, so the order matters.
    show([...zones, ...SYSTEM_PATHS]),
    mounts,
    show([join(dirname(node), "../lib"), node, ...files]),
    // The time zone's name is read from where this link points.
    systemZone === SYSTEM_ZONE_FILE ? [] : ["--symlink", systemZone, SYSTEM_ZONE_FILE],
    // Some builds of Node find their shared libraries through this link. Nothing else of /proc is needed.
    ["--symlink", node, "/proc/self/exe"],
    ["--remount-ro", "/"],
  ].flat();
  return spawn(bubblewrap, [...confinement, node, ...args], options);
}

/** The pid comes from bubblewrap, because a process's own report couldn't be trusted. */
export async function findChildPid(child: ChildProcess, isInBubblewrap: boolean): Promise<number | undefined> {
  if (!isInBubblewrap) return child.pid;
  const report = await json(child.stdio[4] as Socket).catch(() => undefined);
  return (report as { "child-pid": number } | undefined)?.["child-pid"];
}

/** Says whether a child process and its pipes keep the host process from exiting. */
export function keepHostAlive(child: ChildProcess, keep: boolean): void {
  for (const handle of [child, ...(child.stdio as (Socket | null)[])]) {
    if (keep) handle?.ref();
    else handle?.unref();
  }
}

/** Starts a worker, under Node's permission model. */
export function launch(addon: string, bubblewrap: string | undefined, region?: Region): ChildProcess {
  const [script, libraries] = [builtFile("worker.cjs"), builtFile("guest")];
  const files = [script, libraries, addon];
  const flags = ["--no-node-snapshot", "--no-warnings", "--permission", "--allow-addons", YOUNG_HEAP_FLAG];
  const args = [
    ...(bubblewrap ? [] : ["--allow-worker"]),
    ...flags,
    ...WEBASSEMBLY_FLAGS,
    ...files.map((file) => `--allow-fs-read=${file}`),
    script,
    addon,
    libraries,
  ];
  return launchNode({ bubblewrap, region, args, files, line: "make" });
}
