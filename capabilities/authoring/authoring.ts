import { readFileSync } from "node:fs";
import { join } from "node:path";
import { cancelled } from "../../base/abort.ts";
import { INSTALLATION } from "../../base/installation.ts";
import type { Generations } from "../../generations/generations.ts";
import { findProposal } from "../../generations/lifecycle/state.ts";
import { forAgent } from "../../generations/replay/for-agent.ts";
import { type BuiltInTool, builtInTool } from "../../kernel/built-in-tools.ts";
import type { Capability, Context } from "../../kernel/capability.ts";
import type { Readers } from "../files/readers.ts";
import { object, text } from "../schema.ts";
import { PluginFiles } from "./files.ts";
import { type Overview, overview, standings } from "./standing.ts";
import { trialTool } from "./trial.ts";

export const AUTHORING = "authoring";

const LOG_LINES_SHOWN = 30;
const MAX_WAIT_SECONDS = 3600;
/** It may fetch packages, and runs examples and replays under each plugin's own limit. */
const PROPOSE_TIMEOUT_MS = 3_600_000;

/** What the authoring tools can reach. Nothing in it approves, rolls back or sets a policy. */
interface Workbench extends Pick<Generations, "folder" | "active" | "follow" | "logs" | "trials"> {
  proposals: Pick<Generations["proposals"], "propose" | "review">;
}

const path = text('A path in the plugins folder, like "word-count.ts" or "word-count/index.ts"');

const offer = <Input>(ctx: Context, tool: BuiltInTool<Input>): Disposable => ctx.tool(builtInTool(tool));

function fileTools(ctx: Context, bench: Workbench, hidden: readonly string[], readers: Readers): void {
  const files = new PluginFiles(bench, hidden);
  offer(ctx, {
    name: "plugin_guide",
    description: "How to write a plugin, with examples. Read it before you write your first.",
    parameters: object({}),
    run: () => readFileSync(join(INSTALLATION, "docs/reference/plugins.md"), "utf8"),
  });
  offer(ctx, {
    name: "plugin_list",
    description: "Lists the plugins, with their files and tools.",
    parameters: object({}),
    run(_input, call) {
      readers.of(call).looks();
      return { plugins: standings(bench) };
    },
  });
  offer<{ path: string }>(ctx, {
    name: "plugin_read",
    description: "Reads a file in the plugins folder.",
    parameters: object({ path }),
    run: (input, call) => files.read(input.path, readers.of(call)),
  });
  offer<{ path: string; content: string }>(ctx, {
    name: "plugin_write",
    description: "Writes a whole file in the plugins folder. Its tools can be called once it is proposed and approved.",
    parameters: object({ path, content: text("The file's text") }),
    run: (input, call) => files.write(input.path, input.content, readers.of(call)),
  });
  offer<{ path: string; old: string; new: string }>(ctx, {
    name: "plugin_edit",
    description: "Replaces one piece of text in a file of the plugins folder.",
    parameters: object({
      path,
      old: { ...text("Text that the file holds exactly once"), minLength: 1 },
      new: text("What to put in its place"),
    }),
    run: (input, call) => files.edit(input.path, input.old, input.new, readers.of(call)),
  });
  offer<{ path: string }>(ctx, {
    name: "plugin_delete",
    description: "Deletes a file in the plugins folder, or a whole plugin by its name.",
    parameters: object({ path }),
    run: (input) => files.delete(input.path),
  });
}

function proposalTools(ctx: Context, bench: Workbench, waitSeconds: number): void {
  offer<{ note?: string }>(ctx, {
    name: "plugin_propose",
    timeoutMs: PROPOSE_TIMEOUT_MS,
    description:
      "Builds and tests what changed in the plugins folder, replays past calls against it, and proposes it to a " +
      "person. Returns at once, with any problems and with each call whose result would change.",
    parameters: object({ note: text("What the change is for, in a sentence. The person reads it first.") }, []),
    async run({ note }, { signal }) {
      const { proposal, problems } = await bench.proposals.propose({ note, signal });
      const waiting = (proposal ? (await bench.proposals.review(signal)).changes : []).map(
        ({ plugin, from, to, permissionsAdded, warnings, replay }) => ({
          plugin,
          from,
          to,
          permissionsAdded,
          warnings,
          replay: forAgent(replay),
        }),
      );
      const next =
        problems.length > 0
          ? "Mend the problems, and propose again."
          : proposal
            ? "If the replay and the warnings are what you meant, call plugin_wait."
            : "Nothing waits for a person. A source that was rejected or reverted must change to be proposed again.";
      return { problems, waiting, ...overview(bench), next };
    },
  });
  offer<{ seconds: number }>(ctx, {
    name: "plugin_wait",
    timeoutMs: (MAX_WAIT_SECONDS + 60) * 1000,
    description: "Waits until a person has approved or rejected the proposal, and says what became of each plugin.",
    parameters: object(
      { seconds: { type: "number", minimum: 0, maximum: MAX_WAIT_SECONDS, default: waitSeconds } },
      [],
    ),
    async run({ seconds }, { signal }) {
      const patience = new AbortController();
      using _timer = setTimeout(() => patience.abort(), seconds * 1000);
      for await (const head of bench.follow(AbortSignal.any([signal, patience.signal]))) if (!findProposal(head)) break;
      if (signal.aborted) throw cancelled();
      const decided = !findProposal(bench.active().head);
      const next = decided ? undefined : "Nobody has decided. It stays proposed: tell the user to run `rho approve`.";
      return { decided, ...overview(bench), next };
    },
  });
  offer<{ name?: string }>(ctx, {
    name: "plugin_status",
    description:
      "Says what is active, waiting, rejected or reverted, and why, with each plugin's last crash: its error, source " +
      "line and input. For one plugin, it adds earlier crashes and console output.",
    parameters: object({ name: text("A plugin's name") }, []),
    async run({ name }) {
      await bench.logs.flush();
      const shown: Overview =
        name === undefined
          ? overview(bench, bench.logs.crashedPlugins())
          : { plugins: standings(bench).filter((plugin) => plugin.name === name) };
      const plugins = shown.plugins.map((plugin) => ({
        ...plugin,
        crashes: bench.logs.crashes(plugin.name).slice(0, name ? 3 : 1),
        logs: name
          ? bench.logs
              .read(name)
              .slice(-LOG_LINES_SHOWN)
              .map((line) => line.text)
          : undefined,
      }));
      return {
        generation: bench.active().head.generation,
        safeMode: bench.active().safeMode ?? false,
        ...shown,
        plugins,
      };
    },
  });
}

/** The tools with which an agent writes its own. None of them approves, rolls back or sets a policy. */
export const authoring = (
  bench: Workbench,
  hidden: readonly string[],
  readers: Readers,
  waitSeconds = 300,
): Capability => ({
  name: AUTHORING,
  setup(ctx) {
    fileTools(ctx, bench, hidden, readers);
    offer(ctx, trialTool(bench.trials));
    proposalTools(ctx, bench, waitSeconds);
  },
});
