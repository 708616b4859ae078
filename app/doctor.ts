// `rho doctor`: tests each part of rho by using it.
import { existsSync } from "node:fs";
import { errorMessage } from "../base/errors.ts";
import { rhoVersion } from "../base/installation.ts";
import { ISOLATED_VM_VERSION } from "../bin/locate.js";
import { requireInstalled } from "../capabilities/acp/acp.ts";
import type { RecheckResult } from "../generations/events.ts";
import { hashSources } from "../sandbox/build.ts";
import { Compiler } from "../sandbox/compile/compiler.ts";
import { confinementStatus, hasThrowAwayView } from "../sandbox/confine/available.ts";
import { Sandbox } from "../sandbox/sandbox.ts";
import type { ServiceOptions } from "./options.ts";
import { findProject, type Project, projectBounds } from "./project/project.ts";
import type { Service } from "./service/service.ts";
import { loadConfiguration } from "./wiring/configuration.ts";
import { startService } from "./wiring/open.ts";
import { openParts, type Parts } from "./wiring/parts.ts";
import { listOtherAgents } from "./wiring/runtimes.ts";

export interface Check {
  name: string;
  /** A `warning` means that rho works, but one part of it doesn't. */
  status: "ok" | "warning" | "failed";
  /** Unless the status is `ok`, this ends with how to fix the problem. */
  detail: string;
}

const ok = (name: string, detail: string): Check => ({ name, status: "ok", detail });
const warning = (name: string, detail: string): Check => ({ name, status: "warning", detail });
const failed = (name: string, detail: string): Check => ({ name, status: "failed", detail });

const PROBE = `import { defineCapability, Type } from "rho:plugin";
export default defineCapability({
  name: "probe", version: "1.0.0", description: "Shows that plugins run",
  setup: (ctx) => ctx.tool({
    name: "probe", description: "Adds one", parameters: Type.Object({ n: Type.Number() }),
    examples: [{ input: { n: 1 }, output: 2 }], run: ({ n }) => n + 1,
  }),
});`;

/** Builds and runs a plugin, and reports which layers of the sandbox were in place. */
async function checkSandbox(project: Project): Promise<Check[]> {
  await using sandbox = new Sandbox(projectBounds(project, process.env), process.env);
  await using compiler = new Compiler(sandbox);
  const sources = { "probe.ts": PROBE };
  const fault = await compiler
    .compile({ name: "probe", sources, sourceHash: hashSources(sources) })
    .then((result) => ("problems" in result ? result.problems[0]?.message : undefined), errorMessage);
  if (fault) {
    const remedy =
      "Install rho again under Node 24 or 26, on Linux or on macOS with Apple silicon, without RHO_NO_DOWNLOAD.";
    return [failed("sandbox", `${sandbox.startFailure?.problem ?? fault} ${remedy}`)];
  }
  const { works, fault: why } = sandbox.bubblewrap;
  const remedy = why
    ? `It doesn't start (${why}). Let it make user namespaces.`
    : "On Debian or Ubuntu: sudo apt-get install bubblewrap";
  return [
    ok("sandbox", `a plugin was type-checked, built and run, in isolated-vm ${ISOLATED_VM_VERSION}`),
    ok("workers", "separate processes under Node's permission model, with only TZ and LC_ALL set"),
    works
      ? ok("bubblewrap", "workers have no network, and see none of your files")
      : warning(
          "bubblewrap",
          `Workers run without it, so code that escaped an isolate could use the network. ${process.platform === "linux" ? remedy : "It is for Linux only."}`,
        ),
  ];
}

const NO_VIEW =
  'No overlay can be mounted over the project, so a plugin\'s programs write only folders granted as "DIR/**" and, on Linux, the usual caches in node_modules. Others, such as `eslint --cache`, fail. An overlay needs Linux 5.11 or later, the `mount` program, and no other file system mounted inside the project.';

async function checkConfinement({ root }: Project): Promise<Check> {
  const found = await confinementStatus(process.env, root);
  if (found.works && !(await hasThrowAwayView(process.env, root))) return warning("confinement", NO_VIEW);
  if (found.works) return ok("confinement", "a program was run confined, as those of `exec` are");
  return warning("confinement", `${found.problem} Each program that a plugin runs will ask a person. ${found.remedy}`);
}

async function* checkProject({ store, generations, project }: Parts, service: Service): AsyncGenerator<Check> {
  const active = generations.active();
  const { state, folder } = project;
  const damage = store.checkIntegrity();
  yield damage === undefined
    ? ok("state", `generation ${store.head.generation}, in ${state}`)
    : failed("state", `The database is damaged (${damage}). Restore ${state} from a backup, or move it away.`);
  const installed = [...store.head.slots].flatMap(([plugin, { build }]) => (build ? [{ plugin, build }] : []));
  const damaged = installed.filter(({ build }) => !store.builds.isWhole(build.id)).map(({ plugin }) => plugin);
  const paused = installed.filter(({ plugin }) => active.paused(plugin, Date.now())).map(({ plugin }) => plugin);
  if (damaged.length > 0) {
    yield failed("plugins", `The stored builds of ${damaged.join(", ")} are damaged. Run \`rho propose --retry\`.`);
  } else if (active.safeMode)
    yield warning("plugins", `Safe mode is on. ${active.safeMode} \`rho safe-mode off\` ends it.`);
  else if (paused.length > 0) yield warning("plugins", `Paused: ${paused.join(", ")}. \`rho status\` says why.`);
  else if (!existsSync(folder)) yield warning("plugins", `${folder} is not there. \`rho init\` makes it.`);
  else yield ok("plugins", `${installed.length} active, from ${folder}`);
  const unset = service.secrets.list().secrets.filter(({ set }) => !set);
  for (const { name, usedBy } of unset) {
    yield warning("secrets", `${usedBy.join(", ")} needs ${name}. Run \`rho secret set ${name}\`.`);
  }
  try {
    yield ok("model", `${await service.agent.modelLabel()} (no request was sent)`);
  } catch (error) {
    yield warning("model", errorMessage(error));
  }
}

const OTHER_AGENTS =
  "The budget is enforced only between its turns, and its shell is its own: rho doesn't confine it, and its gates hold only for what the agent asks about.";

/** Returns one check for each external agent, such as Codex, that `--runtime` or the settings name. */
function checkRuntimes({ project, options, settings }: Parts): Check[] {
  return listOtherAgents(options, settings).map((spec) => {
    try {
      const program = requireInstalled(spec, { ...project, env: process.env });
      return warning(
        "runtime",
        `${spec.name} is ${program} (it was not started). ${OTHER_AGENTS} \`--runtime rho\` has neither limit.`,
      );
    } catch (error) {
      return warning("runtime", `${errorMessage(error)}\n${OTHER_AGENTS}`);
    }
  });
}

function describeRecheck({ plugin, result, reason }: RecheckResult): Check {
  if (result === "paused") return warning("upgrade", `${plugin} is paused. ${reason}`);
  if (result === "postponed") return warning("upgrade", `${plugin} can't be tested or rebuilt just now. ${reason}`);
  return ok("upgrade", `${plugin} ${result === "rebuilt" ? "was rebuilt for" : "passes under"} this version of rho`);
}

async function checkState(options: ServiceOptions): Promise<Check[]> {
  try {
    const parts = await openParts(await loadConfiguration(options));
    await using service = await startService(parts);
    await parts.store.change(() => undefined); // An empty write, which fails if the disk can't be written.
    const rechecked = await parts.generations.rechecker.recheckAll(service.closing);
    return [
      ...rechecked.map(describeRecheck),
      ...(await Array.fromAsync(checkProject(parts, service))),
      ...checkRuntimes(parts),
    ];
  } catch (error) {
    return [failed("state", errorMessage(error))];
  }
}

/** Works even where the project's state can't be opened. */
export async function doctor(options: ServiceOptions): Promise<{ ok: boolean; checks: Check[] }> {
  const project = findProject(options, process.env);
  const checks = [
    ok("rho", `${rhoVersion()}, under Node ${process.versions.node} on ${process.platform} ${process.arch}`),
    ...(await checkSandbox(project)),
    await checkConfinement(project),
    ...(await checkState(options)),
  ];
  return { ok: checks.every(({ status }) => status !== "failed"), checks };
}
