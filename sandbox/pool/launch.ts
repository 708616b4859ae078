import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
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

/**
 * Starts a worker under Node's permission model, inside `bubblewrap` if given, with only `TZ` and `LC_ALL` set.
 * Descriptor 0 closes when the host dies, 2 takes crash messages, 3 carries frames, and 4 gives bubblewrap's child pid.
 */
export function launch(addon: string, bubblewrap: string | undefined, region?: Region): ChildProcess {
  const node = realpathSync(process.execPath);
  const [script, libraries] = [builtFile("worker.cjs"), builtFile("guest")];
  const files = [script, libraries, addon];
  const flags = ["--no-node-snapshot", "--no-warnings", "--permission", "--allow-addons", YOUNG_HEAP_FLAG];
  const args = [
    ...flags,
    ...WEBASSEMBLY_FLAGS,
    ...files.map((file) => `--allow-fs-read=${file}`),
    script,
    addon,
    libraries,
  ];
  // `detached` keeps Ctrl-C from reaching the worker. The host handles it, and it must not look like a crash.
  const options = { env: { TZ: region?.timeZone, LC_ALL: region?.locale }, cwd: "/", detached: true };
  if (!bubblewrap) {
    const stdio: StdioOptions = ["pipe", "ignore", "pipe", "pipe"];
    return spawn(node, ["--allow-worker", ...args, "lifeline"], { ...options, stdio });
  }
  const systemZone = realPath(SYSTEM_ZONE_FILE);
  // `TZ` may name a file, as in TZ=:/etc/localtime.
  const namedZone = /^:?(\/.+)/.exec(region?.timeZone ?? "")?.[1] ?? SYSTEM_ZONE_FILE;
  const zones = namedZone === SYSTEM_ZONE_FILE ? [systemZone] : [systemZone, namedZone];
  const visible = [...zones, ...SYSTEM_PATHS, join(dirname(node), "../lib"), node, ...files];
  const confinement = [
    ["--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL", "--info-fd", "4"],
    visible.flatMap((path) => ["--ro-bind-try", path, path]),
    // The time zone's name is read from where this link points.
    systemZone === SYSTEM_ZONE_FILE ? [] : ["--symlink", systemZone, SYSTEM_ZONE_FILE],
    // Some builds of Node find their shared libraries through this link. Nothing else of /proc is needed.
    ["--symlink", node, "/proc/self/exe"],
    ["--remount-ro", "/"],
  ].flat();
  const stdio: StdioOptions = ["ignore", "ignore", "pipe", "pipe", "pipe"];
  return spawn(bubblewrap, [...confinement, node, ...args], { ...options, stdio });
}
