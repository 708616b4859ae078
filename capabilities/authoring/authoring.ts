import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as Type from "typebox/type";
import { cancelled } from "../../base/abort.ts";
import { invalidInput } from "../../base/errors.ts";
import { INSTALLATION } from "../../base/installation.ts";
import type { Json } from "../../base/json.ts";
import { strictObject, withDefault } from "../../base/schema.ts";
import type { Generations } from "../../generations/generations.ts";
import { findProposal } from "../../generations/lifecycle/state.ts";
import type { Capability, Context } from "../../kernel/capability.ts";
import { MAX } from "../../sandbox/limits.ts";
import { type BuiltInTool, builtInTool } from "../built-in-tool.ts";
import type { Readers } from "../files/readers.ts";
import { PluginFiles } from "./files.ts";
import { type Overview, overview, summarizePlugins } from "./summary.ts";
import { listWaiting } from "./waiting.ts";

export const AUTHORING = "authoring";

const LOG_LINES_SHOWN = 30;
const MAX_WAIT_SECONDS = 3600;
/** Proposing may fetch packages, and runs examples and replays, each under its plugin's own time limit. */
const PROPOSE_TIMEOUT_MS = 3_600_000;

/** The part of `Generations` that the authoring tools get. It can't approve, roll back or set a policy. */
interface AuthoringAccess extends Pick<Generations, "folder" | "active" | "follow" | "logs" | "trials"> {
  proposals: Pick<Generations["proposals"], "propose" | "review">;
}

const text = (description: string): Type.TString => Type.String({ description });
const path = text('A path in the plugins folder, like "word-count.ts" or "word-count/index.ts"');

const register = <Input extends Type.TSchema>(ctx: Context, tool: BuiltInTool<Input>): Disposable =>
  ctx.tool(builtInTool(tool));

function registerFileTools(ctx: Context, generations: AuthoringAccess, files: PluginFiles, readers: Readers): void {
  register(ctx, {
    name: "plugin_guide",
    description: "How to write a plugin, with examples. Read it before you write your first.",
    parameters: strictObject({}),
    run: () => readFileSync(join(INSTALLATION, "docs/reference/plugins.md"), "utf8"),
  });
  register(ctx, {
    name: "plugin_list",
    description: "Lists the plugins, with their files and tools.",
    parameters: strictObject({}),
    run(_input, call) {
      readers.get(call).startsLooking();
      return { plugins: summarizePlugins(generations) };
    },
  });
  register(ctx, {
    name: "plugin_read",
    description: "Reads a file in the plugins folder.",
    parameters: strictObject({ path }),
    run: (input, call) => files.read(input.path, readers.get(call)),
  });
  register(ctx, {
    name: "plugin_write",
    description: "Writes a whole file in the plugins folder. Its tools can be called once it is proposed and approved.",
    parameters: strictObject({ path, content: text("The file's text") }),
    run: (input, call) => files.write(input.path, input.content, readers.get(call)),
  });
  register(ctx, {
    name: "plugin_edit",
    description: "Replaces one piece of text in a file of the plugins folder.",
    parameters: strictObject({
      path,
      old: Type.String({ description: "Text that the file holds exactly once", minLength: 1 }),
      new: text("What to put in its place"),
    }),
    run: (input, call) => files.edit(input.path, input.old, input.new, readers.get(call)),
  });
  register(ctx, {
    name: "plugin_delete",
    description: "Deletes a file in the plugins folder, or a whole plugin by its name.",
    parameters: strictObject({ path }),
    run: (input) => files.delete(input.path),
  });
}

function registerProposalTools(ctx: Context, generations: AuthoringAccess, waitSeconds: number): void {
  register(ctx, {
    name: "plugin_try",
    description:
      "Runs a tool as it is in the plugins folder now, with no approval, on the project's real files. Its writes are " +
      "only shown, as diffs. It has no files of keys, network, secrets, programs or other tools, and its storage is " +
      "empty. Without a tool, it runs the examples. Both give console output and the smallest permissions that would do.",
    parameters: strictObject({
      tool: Type.Optional(text("The tool to run")),
      input: Type.Optional(Type.Unsafe<Json>({ type: "object", description: "The tool's input" })),
      plugin: Type.Optional(text("Without a tool: the plugin whose examples to run, if not all")),
    }),
    // This is the longest time limit that a plugin can have, so the plugin's own limit always applies first.
    timeoutMs: MAX.timeoutMs,
    async run({ tool, input, plugin }, { signal }) {
      const { trials } = generations;
      // `reach` limits the trial to files that the agent may read, or it could write a plugin to read the rest.
      if (tool !== undefined) return trials.tryTool(tool, input ?? {}, { by: "agent", signal });
      if (input !== undefined) throw invalidInput('An "input" is for a tool.', 'Name it in "tool".');
      return trials.testPlugins(plugin, { by: "agent", signal });
    },
  });
  register(ctx, {
    name: "plugin_propose",
    timeoutMs: PROPOSE_TIMEOUT_MS,
    description:
      "Builds and tests what changed in the plugins folder, replays past calls against it, and proposes it to a " +
      "person. Returns at once, with any problems and with the ways in which results would change.",
    parameters: strictObject({
      note: Type.Optional(text("What the change is for, in a sentence. The person reads it first.")),
    }),
    async run({ note }, { signal }) {
      const { proposal, problems } = await generations.proposals.propose({ note, signal });
      const waiting = proposal ? listWaiting(await generations.proposals.review({ signal, forAgent: true })) : [];
      const next =
        problems.length > 0
          ? "Fix these problems, then propose again."
          : proposal
            ? "If the replay and the warnings are what you meant, call plugin_wait."
            : "Nothing waits for a person. A source that was rejected or reverted must change to be proposed again.";
      return { problems, waiting, ...overview(generations), next };
    },
  });
  register(ctx, {
    name: "plugin_wait",
    timeoutMs: (MAX_WAIT_SECONDS + 60) * 1000,
    description: "Waits until a person has approved or rejected the proposal, and says what became of each plugin.",
    parameters: strictObject({
      seconds: withDefault(Type.Number({ minimum: 0, maximum: MAX_WAIT_SECONDS }), waitSeconds),
    }),
    async run({ seconds }, { signal }) {
      const timeout = new AbortController();
      using _timer = setTimeout(() => timeout.abort(), seconds * 1000);
      for await (const head of generations.follow(AbortSignal.any([signal, timeout.signal])))
        if (!findProposal(head)) break;
      if (signal.aborted) throw cancelled();
      const decided = !findProposal(generations.active().head);
      const next = decided ? undefined : "Nobody has decided. It stays proposed: tell the user to run `rho approve`.";
      return { decided, ...overview(generations), next };
    },
  });
  register(ctx, {
    name: "plugin_status",
    description:
      "Says what is active, waiting, rejected or reverted, and why, with each plugin's last crash: its error, source " +
      "line and input. For one plugin, it adds earlier crashes and console output.",
    parameters: strictObject({ name: Type.Optional(text("A plugin's name")) }),
    async run({ name }) {
      await generations.logs.flush();
      const shown: Overview =
        name === undefined
          ? overview(generations, generations.logs.crashedPlugins())
          : { plugins: summarizePlugins(generations).filter((plugin) => plugin.name === name) };
      const plugins = shown.plugins.map((plugin) => {
        const crashes = generations.logs.crashes(plugin.name).slice(0, name ? 3 : 1);
        const lines = name ? generations.logs.read(name).slice(-LOG_LINES_SHOWN) : undefined;
        return { ...plugin, crashes, logs: lines?.map((line) => line.text) };
      });
      const { head, safeMode = false } = generations.active();
      return { generation: head.generation, safeMode, ...shown, plugins };
    },
  });
}

/** The `plugin_*` tools, with which an agent writes its own tools. None approves, rolls back or sets a policy. */
export const authoring = (
  generations: AuthoringAccess,
  hidden: readonly string[],
  readers: Readers,
  waitSeconds = 300,
): Capability => ({
  name: AUTHORING,
  setup(ctx) {
    registerFileTools(ctx, generations, new PluginFiles(generations, hidden), readers);
    registerProposalTools(ctx, generations, waitSeconds);
  },
});
