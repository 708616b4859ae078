import type { Json } from "../../base/json.ts";
import {
  describePlugin,
  getStatus,
  type PluginDetails,
  requireKnown,
  type Status,
} from "../../generations/active/status.ts";
import type { AddOptions, AddResult } from "../../generations/add/add.ts";
import type { RestoreResult } from "../../generations/history/restore.ts";
import type { LogLine } from "../../generations/store/journal.ts";
import type { RecordCount } from "../../generations/store/records.ts";
import type { TestResults } from "../../generations/trial/examples.ts";
import type { TrialResult } from "../../generations/trial/trial.ts";
import type { Activity } from "../project/activity.ts";
import type { Parts } from "../wiring/parts.ts";
import type { Work } from "./work.ts";

export type { Crash } from "../../generations/events.ts";
export type { TrialReport } from "../../generations/trial/trial.ts";
export type { Needs } from "../../sandbox/permissions.ts";
export type { AddResult, LogLine, PluginDetails, RestoreResult, TestResults, TrialResult };

export type Recordings = { recording: boolean; records: RecordCount[] };

export interface PluginService {
  show(plugin: string): Promise<PluginDetails>;
  /** Counts the plugin's calls, failures and latency over the last `hours`, in equal time buckets. */
  activity(plugin: string, hours: number): Promise<Activity>;
  setEnabled(plugin: string, enabled: boolean): Promise<Status>;
  /** Puts a plugin's source back in the folder, by default from the last generation that held it. */
  restore(plugin: string, generation?: number): Promise<RestoreResult>;
  logs(plugin: string): Promise<{ logs: LogLine[] }>;
  followLogs(plugin: string, signal: AbortSignal): AsyncIterable<LogLine>;
  /** Counts the calls recorded for replay, after turning recording on or off, or clearing them, as `change` says. */
  records(change?: { recording?: boolean; clear?: { plugin?: string } }): Promise<Recordings>;
  /** Copies a plugin into the folder, and proposes it. */
  add(source: string, options?: Partial<Omit<AddOptions, "cwd">>): Promise<AddResult>;
  /** Runs a tool from the plugins folder. `live` allows real requests, secrets and programs. If unset, rho asks. */
  try(tool: string, input: Json, options?: { live?: boolean; signal?: AbortSignal }): Promise<TrialResult>;
  /** Checks one plugin in the folder, or all of them, and runs their examples. */
  test(plugin?: string, signal?: AbortSignal): Promise<TestResults>;
}

export function createPluginService(
  work: Work,
  { generations, checkpoints, project, ask }: Pick<Parts, "generations" | "checkpoints" | "project" | "ask">,
): PluginService {
  const { store, manager, trials } = generations;
  const { history, journal } = store;
  return {
    show: (plugin) => work.run(() => describePlugin(generations, plugin)),
    activity: (plugin, hours) =>
      work.run(async () => {
        const tools = new Set((await describePlugin(generations, plugin)).tools.map(({ name }) => name));
        return (await import("../project/activity.ts")).readActivity(project, tools, hours);
      }),
    setEnabled: (plugin, enabled) =>
      work.run(() => manager.setEnabled(plugin, enabled).then(manager.active).then(getStatus)),
    restore: (plugin, generation) =>
      work.run(async () =>
        (await import("../../generations/history/restore.ts")).restore(generations, plugin, generation),
      ),
    logs: (plugin) =>
      work.run(async () => {
        requireKnown(history, plugin);
        await journal.flush();
        return { logs: journal.read(plugin) };
      }),
    followLogs(plugin, signal) {
      requireKnown(history, plugin);
      return journal.follow(plugin, signal);
    },
    records: ({ recording, clear } = {}) =>
      work.run(async () => {
        if (clear?.plugin !== undefined) requireKnown(history, clear.plugin);
        await journal.flush();
        if (recording !== undefined) await store.set("recording", Number(recording));
        if (clear) {
          await checkpoints.eraseInputs(
            clear.plugin === undefined ? undefined : store.builds.listToolNames(clear.plugin),
          );
          await manager.clearRecords(clear.plugin);
        }
        return { recording: store.head.recording, records: await store.records.counts() };
      }),
    add: (source, options) =>
      work.run(async (signal) => {
        const { copyPlugin } = await import("../../generations/add/add.ts");
        const added = await copyPlugin(generations, source, { ...options, cwd: project.cwd, signal });
        // Proposes under the policy "ask", whatever the project's is, because a person must review someone else's code.
        return { added, ...(await generations.proposals.propose({ signal }, "asked", "ask")) };
      }, options?.signal),
    try: (tool, input, { live, signal: cancelled } = {}) =>
      work.run((signal) => trials.tryTool(tool, input, { by: "person", live, ask, signal }), cancelled),
    test: (plugin, cancelled) => work.run((signal) => trials.testPlugins(plugin, { by: "person", signal }), cancelled),
  };
}
