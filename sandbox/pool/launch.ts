import { type ChildProcess, spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { RhoError } from "../../base/errors.ts";
import { builtFile, INSTALLATION } from "../../base/installation.ts";
import { realPath } from "../../base/paths.ts";
import { findIsolatedVm, ISOLATED_VM_VERSION } from "../../bin/locate.js";
import type { Region } from "../protocol.ts";
import { SYSTEM_ZONE_FILE } from "../region.ts";

/** Where Node's shared libraries may be. A worker sees these, and its own three files. */
const SYSTEM_PATHS = ["/usr", "/lib", "/lib64", "/nix/store", "/gnu/store", "/etc/ld.so.cache"];

/** In MB. isolated-vm gives so little that code which makes many objects runs a third slower than in Node. */
const ROOM_FOR_NEW_OBJECTS = "--max-semi-space-size=2";

export const unavailable = (problem: string): RhoError =>
  new RhoError("sandbox_unavailable", { problem, remedy: "`rho doctor` says how to mend it." });

/** The host only finds the addon. It never loads it. */
export function addonPath(env: NodeJS.ProcessEnv): string {
  const folder = findIsolatedVm(INSTALLATION, env);
  if (!folder) throw unavailable(`isolated-vm ${ISOLATED_VM_VERSION} is not installed.`);
  try {
    return realpathSync(createRequire(join(folder, "package.json"))("node-gyp-build").path(folder));
  } catch {
    throw unavailable(`isolated-vm has no build for Node ${process.version} on ${process.platform} ${process.arch}.`);
  }
}

/**
 * Starts a worker under Node's permission model, inside `bubblewrap` if that is given. Its environment is only `region`.
 * Its descriptors: 0 closes when the host dies, 2 tells why it died, 3 is the channel, and 4 is bubblewrap's report.
 */
export function launch(addon: string, bubblewrap: string | undefined, region?: Region): ChildProcess {
  const node = realpathSync(process.execPath);
  const [script, libraries] = [builtFile("worker.cjs"), builtFile("guest")];
  const files = [script, libraries, addon];
  const flags = ["--no-node-snapshot", "--no-warnings", "--permission", "--allow-addons", ROOM_FOR_NEW_OBJECTS];
  const args = [...flags, ...files.map((file) => `--allow-fs-read=${file}`), script, addon, libraries];
  // Its own process group: Ctrl-C is the host's to handle, and must not look like a crash.
  const options = { env: { TZ: region?.timeZone, LC_ALL: region?.locale }, cwd: "/", detached: true };
  if (!bubblewrap) {
    const stdio = ["pipe", "ignore", "pipe", "pipe"] as const;
    return spawn(node, ["--allow-worker", ...args, "lifeline"], { ...options, stdio: [...stdio] });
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
    // A Node with libraries beside it finds them through this link, and needs nothing else of /proc.
    ["--symlink", node, "/proc/self/exe"],
    ["--remount-ro", "/"],
  ].flat();
  const stdio = ["ignore", "ignore", "pipe", "pipe", "pipe"] as const;
  return spawn(bubblewrap, [...confinement, node, ...args], { ...options, stdio: [...stdio] });
}
