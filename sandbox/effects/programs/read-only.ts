// Runs a program for a replay: confined, with no network, no secret and no file of keys, and saving nothing.
import type { Exit } from "../../confine/job.ts";
import { TEMP_ROOT } from "../../protocol.ts";
import type { EffectContext } from "../handler.ts";
import type { LiveRun } from "../live.ts";
import { placeBuildFiles } from "./build-copy.ts";
import type { Invocation } from "./command.ts";
import { execForPlugin, type ProgramPermissions } from "./exec.ts";

const NOTHING = { read: [], write: [], net: [], sockets: [], secretValues: [] };

export async function runReadOnly(
  { plugin, bounds, env }: Pick<LiveRun<ProgramPermissions>, "plugin" | "bounds" | "env">,
  { onStart, onOutput, wasSteered: _, input, ...asked }: Invocation,
  context: EffectContext,
): Promise<Exit> {
  const command = await placeBuildFiles(asked, bounds, context);
  const usesTemp = context.temp.isMade || input !== undefined || JSON.stringify(command).includes(TEMP_ROOT);
  return execForPlugin(command, {
    ...{ bounds, env, input, onStart, onOutput, names: command.names, signal: context.signal },
    plugin: { ...plugin, permissions: { ...plugin.permissions, ...NOTHING } },
    unconfined: false,
    confirm: async () => undefined,
    callTemp: usesTemp ? context.temp.share(bounds) : undefined,
  });
}
