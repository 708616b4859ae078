// Finds out whether this machine can confine programs, and what to install if it can't.
import { errorMessage } from "../../base/errors.ts";
import { findProgram, realEntry, realPath } from "../../base/paths.ts";
import { findReadableParts, minimalEnvironment } from "./environment.ts";
import type { Confinement, Helpers, Rules } from "./job.ts";
import { runJob } from "./run.ts";

export type Unavailable = { works: false; problem: string; remedy: string };
export type ConfinementStatus = { works: true } | Unavailable;

const PROBE_MS = 30_000;

/** For each system, the programs that confinement needs, and the package that provides each. */
const NEEDED: Partial<Record<NodeJS.Platform, Partial<Record<keyof Helpers, string>>>> = {
  linux: { bash: "bash", bwrap: "bubblewrap", socat: "socat", rg: "ripgrep" },
  darwin: { bash: "bash" },
};

const unavailable = (why: string, remedy: string): Unavailable => ({
  works: false,
  problem: `rho can't confine programs here: ${why.replace(/\.$/, "")}.`,
  remedy,
});

/** Returns what the watchdog needs to confine `program` by `rules`, or what this machine lacks. Starts nothing. */
export function planConfinement(program: string, rules: Rules, env: NodeJS.ProcessEnv): Confinement | Unavailable {
  const needed = NEEDED[process.platform];
  if (!needed) return unavailable(`${process.platform} is not supported`, "Use Linux, macOS or WSL 2.");
  const found: Record<string, string> = {};
  const missing: string[] = [];
  for (const [name, source] of Object.entries(needed)) {
    const file = findProgram(name, env, rules.root);
    if (file) found[name] = realEntry(file);
    else missing.push(source);
  }
  if (!found.bash || missing.length > 0) {
    return unavailable(
      `${new Intl.ListFormat("en").format(missing)} ${missing.length > 1 ? "are" : "is"} not on the PATH`,
      `Install what is missing. On Debian or Ubuntu: sudo apt-get install ${missing.join(" ")}`,
    );
  }
  const helpers = { ...found, bash: found.bash };
  return { rules, helpers, ...findReadableParts([program, ...Object.values(found)], rules, env) };
}

/** Tests confinement by running a command, with the proxy started. It writes no project file and connects nowhere. */
export async function confinementStatus(env: NodeJS.ProcessEnv, project: string): Promise<ConfinementStatus> {
  const root = realPath(project);
  const rules = { root, hidden: [], writable: [], readOnly: [], protectedNames: [], hosts: ["rho.invalid"] };
  const confinement = planConfinement("/bin/sh", rules, env);
  if ("works" in confinement) return confinement;
  const reason = await runJob(
    { argv: ["/bin/sh", "-c", "echo confined"], cwd: root, env: minimalEnvironment(env, root), confinement },
    { signal: AbortSignal.timeout(PROBE_MS) },
  ).then((result) => {
    if ("reason" in result) return result.reason;
    return result.stdout === "confined\n"
      ? undefined
      : result.stderr.trim() || `a test command ended with ${result.code}`;
  }, errorMessage);
  if (reason === undefined) return { works: true };
  return unavailable(
    reason,
    process.platform === "linux"
      ? "Install bubblewrap 0.5 or later, and let it make user namespaces: Ubuntu needs an AppArmor profile for that, and a container a seccomp profile."
      : "Run rho outside any other sandbox: sandbox-exec does not nest.",
  );
}
