// Finds out whether this machine can confine programs, and what to install if it can't.
import { errorMessage } from "../../base/errors.ts";
import { findProgram, realEntry, realPath } from "../../base/paths.ts";
import type { CommandResult } from "../effects/programs/command.ts";
import { findReadableParts, minimalEnvironment } from "./environment.ts";
import type { Confinement, Helpers, ProgramSetup, Rules } from "./job.ts";
import { type NotStarted, runJob } from "./run.ts";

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
export function planConfinement(
  program: string | undefined,
  rules: Rules,
  env: NodeJS.ProcessEnv,
): Confinement | Unavailable {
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
  return { rules, helpers, ...findReadableParts([...(program ? [program] : []), ...Object.values(found)], rules, env) };
}

/** Runs a test command, with the proxy started. It writes no project file and connects nowhere. */
async function probe(
  env: NodeJS.ProcessEnv,
  root: string,
  program?: ProgramSetup,
): Promise<CommandResult | NotStarted | Unavailable> {
  const rules = { root, hidden: [], writable: [], readOnly: [], protectedNames: [], hosts: ["rho.invalid"] };
  const confinement = planConfinement("/bin/sh", rules, env);
  if ("works" in confinement) return confinement;
  return runJob(
    { argv: ["/bin/sh", "-c", "echo confined"], cwd: root, env: minimalEnvironment(env, root), confinement, program },
    { signal: AbortSignal.timeout(PROBE_MS) },
  ).catch((error) => ({ reason: errorMessage(error) }));
}

export async function confinementStatus(env: NodeJS.ProcessEnv, project: string): Promise<ConfinementStatus> {
  const result = await probe(env, realPath(project));
  if ("works" in result) return result;
  if ("stdout" in result && result.stdout === "confined\n") return { works: true };
  const reason =
    "reason" in result ? result.reason : result.stderr.trim() || `a test command ended with ${result.code}`;
  return unavailable(
    reason,
    process.platform === "linux"
      ? "Install bubblewrap 0.5 or later, and let it make user namespaces: Ubuntu needs an AppArmor profile for that, and a container a seccomp profile."
      : "Run rho outside any other sandbox: sandbox-exec does not nest.",
  );
}

/** Resolves to undefined if the test command didn't run. */
async function probeView(env: NodeJS.ProcessEnv, project: string): Promise<boolean | undefined> {
  const view = { read: [], write: [], protectedPaths: [] };
  const result = await probe(env, realPath(project), { variables: {}, view, sockets: [], homeLinks: {} });
  return "code" in result ? !result.lackedView : undefined;
}

/** Tests whether a plugin's program gets its throw-away view of the project. Confinement must already work. */
export const hasThrowAwayView = async (env: NodeJS.ProcessEnv, project: string): Promise<boolean> =>
  (await probeView(env, project)) === true;

/** The projects that have had a view. A test takes as long as a program does, so they are not tested again. */
const viewed = new Set<string>();

/** Whether there is certainly no view, which a test that failed or timed out doesn't show. */
export async function lacksThrowAwayView(env: NodeJS.ProcessEnv, project: string): Promise<boolean> {
  const hasView = viewed.has(project) || (await probeView(env, project));
  if (hasView) viewed.add(project);
  return hasView === false;
}
