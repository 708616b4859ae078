import { execFileSync } from "node:child_process";

/** Resident memory by process, of `root` and all that descend from it. */
export function residentMb(root: number): Map<number, number> {
  const listing = execFileSync("ps", ["-A", "-o", "pid=,ppid=,rss=,comm="], { encoding: "utf8" });
  const all = listing.split("\n").map((line) => line.trim().split(/\s+/));
  const found = new Map([[root, 0]]);
  for (const known of found.keys()) {
    for (const [pid, ppid, rssKb, name] of all) {
      const belongs = Number(pid) === known || (Number(ppid) === known && name !== "ps");
      if (belongs) found.set(Number(pid), Number(rssKb) / 1024);
    }
  }
  return found;
}
