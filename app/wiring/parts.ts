// Opens the parts of one running rho, in order. Only app/ sees them: front ends use the `Service` built on them.

import { validate } from "../../base/validate.ts";
import { Checkpoints } from "../../capabilities/checkpoints/checkpoints.ts";
import type { McpServers } from "../../capabilities/mcp/mcp.ts";
import type { Shell } from "../../capabilities/shell/shell.ts";
import { type Generations, openGenerations } from "../../generations/generations.ts";
import { Store } from "../../generations/store/store.ts";
import type { Context } from "../../kernel/capability.ts";
import { Kernel } from "../../kernel/kernel.ts";
import { Sandbox } from "../../sandbox/sandbox.ts";
import { ProjectGuard } from "../project/identity/guard.ts";
import { projectBounds } from "../project/project.ts";
import { Accepted } from "../project-settings/accepted.ts";
import type { Configuration } from "./configuration.ts";
import { createMcpServers } from "./mcp.ts";
import { Redaction } from "./redaction.ts";
import { createShell } from "./shell.ts";

export interface Parts extends Configuration {
  kernel: Kernel;
  /** The kernel context for calls that the user makes, from a front end or through the library. */
  ctx: Context;
  store: Store;
  sandbox: Sandbox;
  generations: Generations;
  checkpoints: Checkpoints;
  accepted: Accepted;
  shell: Shell;
  servers: McpServers;
  redaction: Redaction;
  /** Disposing this closes the parts, and anything added later, in reverse order. */
  resources: AsyncDisposableStack;
}

/** Opens the parts, or closes them again if one fails. `startService` loads the capabilities afterwards. */
export async function openParts(configuration: Configuration): Promise<Parts> {
  const { options, project, settings, keys, ask } = configuration;
  const { safe = false, unconfined = false } = options;
  const { root, home, state, folder } = project;
  const { env } = process;

  await using resources = new AsyncDisposableStack();
  const store = resources.use(await Store.open(state));
  const sandbox = resources.use(new Sandbox(projectBounds(project, env), env, () => store.lastHead.redactor));
  const redaction = new Redaction(root, store, keys);
  const kernel = new Kernel({ validate, ask, redact: redaction.redact, unfinishedSecretAt: redaction.unfinishedAt });
  redaction.guardTools(kernel.context("secrets"));
  const ctx = kernel.context("user", "user");
  const guard = new ProjectGuard(kernel.context("project"), project);
  const checkpoints = resources.use(
    new Checkpoints({
      ctx: kernel.context("checkpoints"),
      root,
      hidden: [home],
      state,
      pluginsFolder: folder,
      locks: store.locks,
    }),
  );
  const generations = resources.use(
    openGenerations({
      ctx: kernel.context("plugins"),
      store,
      sandbox,
      folder,
      safe,
      unconfined,
      checkpoint: checkpoints.checkpoint,
      policy: options.approve,
      requireSameProject: guard.require,
    }),
  );
  const shell = resources.use(createShell(project, { env, unconfined, settings: settings.shell }));
  const accepted = new Accepted(state);
  const servers = createMcpServers(configuration, shell, accepted);
  resources.use(kernel); // Added last, so that the capabilities unload while the parts that they use are still open.
  const parts = { kernel, ctx, store, sandbox, generations, checkpoints, accepted, shell, servers, redaction };
  return { ...configuration, ...parts, resources: resources.move() };
}
