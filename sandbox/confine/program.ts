// The watchdog's extra work for a plugin's program: its view of the project, its `/tmp`, and its home.
import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { toError } from "../../base/errors.ts";
import { isWithin } from "../../base/paths.ts";
import { TEMP_ROOT } from "../protocol.ts";
import { runToEnd, type Supervision } from "./child.ts";
import type { Confinement, Job, KeptPaths, PrivateFolders, Question, Report } from "./job.ts";
import type { MountPoints } from "./mount-points.ts";
import { type Cover, hasMountsFile } from "./mounts.ts";
import { enclose } from "./outer.ts";
import { watchSize } from "./view/size.ts";
import { View } from "./view/view.ts";
import type { WrappedCommand } from "./wrap.ts";

interface Context {
  wrapped: WrappedCommand;
  scratch: string;
  folders: PrivateFolders & { own: string };
  mountPoints: MountPoints;
  /** The paths that are mounted read-only inside writable folders. */
  guarded: string[];
  /** Undoes what the program did to protected paths in its writable folders, and throws if it did anything. */
  restore(): void;
  ask(question: Question, stop: AbortSignal): Promise<{ code: string; message: string } | undefined>;
}

/** Without bubblewrap, nothing can be mounted at the call's `os.tmpdir()`, so the program is given the real path. */
export function placeCallTemp(job: Job): Job {
  const { argv, cwd, program, confinement } = job;
  if (!program?.callTemp || confinement?.helpers.bwrap) return job;
  const place = (text: string): string => text.split(TEMP_ROOT).join(program.callTemp);
  const variables = Object.fromEntries(Object.entries(program.variables).map(([name, value]) => [name, place(value)]));
  return { ...job, argv: argv.map(place) as Job["argv"], cwd: place(cwd), program: { ...program, variables } };
}

export function linkIntoHome({ program }: Job, home: string): void {
  for (const [name, target] of Object.entries(program?.homeLinks ?? {})) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    symlinkSync(target, join(home, name));
  }
}

/**
 * Gives the program a `/tmp` of its own. The folders in there that lead to the project or to the watchdog's files stay
 * read-only: a program that could rename them could change which socket the proxy's relays connect to.
 */
function coverTmp(root: string, source: string): Cover[] {
  mkdirSync(source);
  if (isWithin(root, "/tmp")) return [];
  const empty = [root, source].flatMap((path) => /^\/tmp\/[^/]+(?=\/)/.exec(path) ?? []);
  return [{ source, place: "/tmp", empty: [...new Set(empty)] }];
}

/** Runs the program under bubblewrap, and then settles what it changed in its view. */
export async function runWithMounts(
  job: Job,
  { rules, helpers }: Confinement,
  { wrapped, scratch, folders, mountPoints, guarded, restore, ask }: Context,
  supervision: Supervision,
): Promise<Report> {
  const { view: viewRules, callTemp } = job.program ?? {};
  const privateTmp = join(scratch, "slash-tmp");
  const temporary = [
    ...(viewRules ? coverTmp(rules.root, privateTmp) : []),
    ...(callTemp ? [{ source: callTemp, place: TEMP_ROOT }] : []),
  ];
  const overflow = new AbortController();
  const stop = AbortSignal.any([supervision.stop, overflow.signal]);
  const run = (argv: Job["argv"], onMounted?: Supervision["onMounted"]): Promise<Report> =>
    runToEnd({ ...job, argv, env: wrapped.env, cwd: folders.own }, { ...supervision, stop, onMounted });
  if (!viewRules) return run(wrapped.toArgv(temporary)).finally(restore);

  using view = new View(rules, viewRules, guarded, scratch);
  const measured = [view.store, folders.temp, folders.sharedMemory, ...temporary.map(({ source }) => source)];
  using _size = await watchSize(measured, job.memoryMb ?? Infinity, (error) => overflow.abort(error));
  const inner = wrapped.toArgv([...temporary, ...view.listCovers()]);
  let report: Report = hasMountsFile(inner)
    ? { type: "not_started" }
    : await run(enclose(inner, helpers, view.overlays, wrapped.addresses), (pid) => view.attach(pid));
  if (report.type === "not_started") {
    report = await run(wrapped.toArgv([...temporary, ...view.listCacheCovers(job.cwd, mountPoints)]));
    if (report.type === "ended") report.lackedView = true;
  }
  restore();
  stop.throwIfAborted();
  const changes = report.type === "ended" ? view.listChanges() : [];
  if (report.type !== "ended" || changes.length === 0) return report;

  const { settleChanges } = await import("./view/settle.ts");
  const askToKeep = async (paths: KeptPaths): Promise<void> => {
    const refusal = await ask({ type: "keep", ...paths }, stop);
    if (refusal) throw toError(refusal);
  };
  const settling = { job, root: rules.root, rules: viewRules, scratch: join(scratch, "git"), askToKeep };
  return { ...report, notice: await settleChanges(changes, settling) };
}
