// Checks a plugin's commands against its `exec` permission, and passes them on.
import { basename } from "node:path";
import { denied, invalidInput, tooLarge } from "../../../base/errors.ts";
import type { Exit } from "../../confine/job.ts";
import { MAX } from "../../limits.ts";
import { type Handler, undeclared } from "../handler.ts";
import { type BrokeredCall, requireListed } from "../kind.ts";
import { collectBytes, collectText } from "./collect.ts";
import type { Command, Invocation } from "./command.ts";
import type { ExecPermissions } from "./permission.ts";
import type { ProgramEffect } from "./requests.ts";
import { StreamedPrograms } from "./streamed.ts";

/** A plugin that may run one of these may run any line. */
const SHELLS = ["sh", "bash"];

function checkVariables(env: Record<string, string> = {}): void {
  const entries = Object.entries(env);
  const [bad] = entries.find(([name, value]) => name === "" || /[=\0]/.test(name) || value.includes("\0")) ?? [];
  if (bad !== undefined)
    throw invalidInput(`A program can't be given the variable ${JSON.stringify(bad.slice(0, 80))}.`);
}

async function listNames({ plugin }: BrokeredCall<ExecPermissions>, line: string): Promise<string[]> {
  const { exec } = plugin.permissions;
  if (line.length > MAX.argumentBytes) throw tooLarge("The shell line is too long.", "Pass long data as input.");
  const { programs, doubt } = (await import("./shell-line.ts")).readShellLine(line);
  const names = [...new Set(programs.map((program) => basename(program)))];
  const missing = names.filter((name) => !exec.includes(name));
  if (names.length > 0 && missing.length === 0 && !doubt) return names;
  const shell = SHELLS.find((name) => exec.includes(name));
  if (shell) return [shell, ...names.filter((name) => exec.includes(name))];
  if (missing.length > 0) {
    const quoted = missing.slice(0, 10).map((name) => JSON.stringify(name.slice(0, 80)));
    throw undeclared(plugin.name, `run ${quoted.join(", ").replaceAll('"', "")}`, quoted.join(", "), "exec");
  }
  if (doubt) {
    const remedy = 'Name each program in the line, or add "sh" to its permissions.exec and propose it again.';
    throw denied(`Plugin "${plugin.name}" may not run this line, which ${doubt}.`, remedy);
  }
  // Even `echo` and `read` can use files, so a line with no program still needs some grant.
  return [exec[0] ?? "sh"];
}

/** Throws unless the plugin may run the command. Returns the names of the programs that allowed it. */
async function requireGranted(call: BrokeredCall<ExecPermissions>, command: Command): Promise<string[]> {
  checkVariables(command.env);
  const { program, isShellLine } = command;
  const mayGivePath = call.plugin.permissions.toolchain.length > 0;
  const names = isShellLine ? await listNames(call, program) : [mayGivePath ? basename(program) : program];
  for (const name of names) requireListed(call, "exec", name, `run ${name}`);
  if (call.observer) call.observer.hasBlindSpot = true;
  return names;
}

// Boundary: plugin -> programs. An operation with an `id` needs a program that this call started, so it has no check.
export function createGuard(
  call: BrokeredCall<ExecPermissions>,
  handler: Handler<Invocation, Exit>,
): Handler<ProgramEffect> {
  const streamed = new StreamedPrograms(handler, call.ended);
  return async (effect, context) => {
    if (!("program" in effect)) return streamed.perform(effect);
    const { program, args, cwd, payload: stdin } = effect;
    const command: Command = { program, args, cwd, stdin };
    if (effect.op !== "exec") Object.assign(command, { isShellLine: effect.isShellLine, env: effect.env });
    const checked = { ...command, names: await requireGranted(call, command) };
    if (effect.op === "exec") return collectText(handler, checked, context);
    if (effect.op === "exec.start") return streamed.start({ ...checked, stdin: undefined }, effect, context);
    return collectBytes(handler, checked, effect, context);
  };
}
