// Boundary: another agent -> the user's machine. The agent performs its own calls, so rho sees only its requests.

import { homedir } from "node:os";
import { relative } from "node:path";
import { cancelled } from "../../base/abort.ts";
import { denied, RhoError } from "../../base/errors.ts";
import { foldCase, isWithin } from "../../base/paths.ts";
import { BUILT_IN_TOOLS, isFileTool } from "../../kernel/built-in-tools.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import { listProtectedPaths } from "../../sandbox/effects/files/rules.ts";
import { Rules } from "../files/rules.ts";
import type { Action } from "./actions.ts";
import type { AcpOptions } from "./options.ts";

const MAX_ASKED_CHARS = 4000;

/** Matches rho commands that only a person may run, such as `rho approve`. */
const PERSON_ONLY_COMMAND =
  /\brho(?:-runtime(?:@\S+)?|\.js)?\s(?:[^\n;|&]*\s)?(?:approve|reject|rollback|policy|safe-mode|accept|adopt|secret|hosts|login|console|--approve|--unconfined)(?![\w./-])/;

/** Throws unless the action may go ahead. */
export type ActionGuard = (action: Action, call: Call) => Promise<void>;

/** Applies rho's file rules to an action that passed the gates, and asks a person where those can't decide. */
export function createGuard(ctx: Context, name: string, options: AcpOptions): ActionGuard {
  const rules = new Rules(options.bounds, options.pluginsFolder);
  return async (action, call) => {
    const reason = await findReasonToAsk(action, rules, options);
    if (!reason) return;
    const { tool, input } = ctx.redact(action);
    const shown = tool === "bash" ? JSON.stringify(input.command) : JSON.stringify(input);
    if (shown.length > MAX_ASKED_CHARS) throw denied(`This call of ${tool} is too long to show to a person.`);
    const answer = await call.ask(`The runtime "${name}" asks. ${reason}\nAllow ${tool} ${shown}?`, call.signal);
    if (call.signal.aborted) throw cancelled();
    if (answer) return;
    if (answer === false) throw new RhoError("vetoed", { problem: `A person refused this call of ${tool}.` });
    throw new RhoError("needs_approval", {
      problem: `${reason} A person must allow it, and nobody is here to ask.`,
      remedy: `Run rho on a terminal${tool === "bash" ? ", or pass --unconfined" : ""}.`,
    });
  };
}

/** Returns the reason to ask a person, or `undefined` if there is none. Throws if even a person may not allow it. */
async function findReasonToAsk(
  { tool, input }: Action,
  rules: Rules,
  options: AcpOptions,
): Promise<string | undefined> {
  const { root, unconfined, bounds } = options;
  if (isFileTool(tool)) {
    const path = String(input.path);
    // rho and the agent could resolve a path with "..", "@" or "file:" to different files.
    if (/(^|\/)\.\.(\/|$)|^@|^file:/.test(path))
      throw denied(`rho can't tell where ${path} leads.`, "Give a plain path.");
    if (BUILT_IN_TOOLS.get(tool)?.writes === "nothing") {
      const real = rules.toRead(path);
      if (tool !== "read" && bounds.hidden.some((home) => isWithin(real, home)))
        throw denied(`${path} holds rho's own state, which no tool reaches.`, "Search a folder within it.");
      const pattern = String(tool === "find" ? input.pattern : (input.glob ?? ""));
      return /^[/~]|\.\./.test(pattern) ? "Its pattern may lead outside the project." : undefined;
    }
    const real = foldCase(await rules.toWrite(path, "agent"));
    const isSettings = listProtectedPaths(root).some(
      (place) => isWithin(foldCase(place), real) || isWithin(real, foldCase(place)),
    );
    return isSettings ? "Agents take their instructions and their permissions from there." : undefined;
  }
  if (tool === "acp_switch_mode") throw denied("The agent may not change its mode: in another it might not ask.");
  refuseRhoAccess(tool === "bash" ? String(input.command) : JSON.stringify(input), bounds.hidden);
  if (tool === "bash") return unconfined ? undefined : "Its shell is its own, so this runs unconfined, as you.";
  return tool.startsWith("web_") ? "This reaches the network." : "rho can't tell what this call does.";
}

function refuseRhoAccess(text: string, hidden: readonly string[]): void {
  const plain = text.replace(/["'\\]/g, "");
  const homes = hidden.flatMap((home) => {
    const within = relative(homedir(), home);
    return [home, ...["~", "$HOME", "{HOME}"].map((start) => `${start}/${within}`)];
  });
  const names = (home: string): boolean => new RegExp(`${RegExp.escape(home)}(?![\\w.-])`).test(plain);
  if (/\$\{?RHO_HOME\b/.test(plain) || homes.some(names))
    throw denied("This names rho's own state, which no tool reaches.");
  if (PERSON_ONLY_COMMAND.test(plain))
    throw denied("Only a person may give rho that command.", "Ask the user to run it.");
}
