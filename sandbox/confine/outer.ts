// Some set-up needs privileges that the confinement has given up: mounting an overlay, and adding a network address.
// It is done in an outer user namespace, which holds no more of the machine than the user does. Bubblewrap's own
// `--overlay` would need version 0.11, which Ubuntu 24.04 lacks.
import { join } from "node:path";
import type { Helpers, Job } from "./job.ts";

/** `folder` holds the overlay's `lower`, `upper`, `work` and `merged`. */
export interface Overlay {
  real: string;
  folder: string;
}

/** `volatile` skips every fsync, since the files are thrown away. Paths are relative, as a comma would end one. */
const OPTIONS = "lowerdir=lower,upperdir=upper,workdir=work,userxattr,volatile";

/**
 * Its arguments are the overlays' folders, "--", the addresses, "--" and the command. It writes its process id to the
 * watchdog, and waits for a line in reply. The program's stderr is descriptor 4, so a failed set-up prints nothing.
 */
const SCRIPT = [
  'tools="/usr/sbin:/usr/bin:/sbin:/bin:$PATH"',
  "while [[ $1 != -- ]]; do",
  `  (cd "$1" && PATH=$tools mount -n -t overlay -o ${OPTIONS} overlay merged) || exit; shift`,
  "done; shift",
  'while [[ $1 != -- ]]; do PATH=$tools ip address add "$1/32" dev lo; shift; done; shift',
  'echo "mounted $$" >&3; read -r _ <&3 || exit',
  'exec "$@" 2>&4 4>&-',
].join("\n");

/** Wraps the bubblewrap command `inner`. `addresses` are IPv4 addresses to add to the program's own loopback. */
export function enclose(inner: Job["argv"], { bash }: Helpers, overlays: Overlay[], addresses: string[]): Job["argv"] {
  const [bwrap, ...args] = inner;
  // The program's empty network is made by exactly one of the two: by the outer, if it has addresses to add.
  const network = addresses.length > 0 ? args.splice(args.indexOf("--unshare-net"), 1) : [];
  if (network.some((word) => word !== "--unshare-net")) throw new Error("The command has no network of its own");
  return [
    bwrap,
    ...["--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--die-with-parent", ...network],
    ...["--dev-bind", "/", "/"],
    ...overlays.flatMap(({ real, folder }) => ["--ro-bind", real, join(folder, "lower")]),
    ...["--", bash, "--norc", "-c", SCRIPT, "rho-outer"],
    ...[...overlays.map(({ folder }) => folder), "--", ...addresses, "--"],
    ...[bwrap, "--uid", String(process.getuid?.()), "--gid", String(process.getgid?.()), ...args],
  ];
}
