// Keeps a file that was hidden from a package from turning into a puzzling error, or into a wrong answer.
import type { FileError } from "../../../effects/files/requests.ts";
import { callChecks, cleanups, forgetAdvice, hiddenPaths, hooks, markExpected, retireIsolate } from "../../bridge.ts";

const MAX_HIDDEN_PATHS = 1000;

const hiddenSettings = new Set<string>();

function describeHiddenSettings(): Error {
  const paths = [...hiddenSettings].sort();
  const them = paths.length > 1 ? "them" : "it";
  const message =
    `A package looked for its settings in ${paths.join(", ")}, which the plugin may not read, so its answer could be wrong. ` +
    `Add ${paths.map((path) => JSON.stringify(path)).join(", ")} to permissions.read and propose it again, ` +
    `or tell the package not to look for ${them}. Wildcards don't match a leading dot.`;
  return markExpected(Object.assign(new Error(message), { code: "denied" }));
}

function failCall(): never {
  throw describeHiddenSettings();
}

/** The call goes on, so that its error can name every such file. It fails however it ends. */
function noteHiddenSettings(path: string): void {
  if (hiddenSettings.size < MAX_HIDDEN_PATHS) hiddenSettings.add(path);
  callChecks.add(failCall);
  hooks.replaceFailure = describeHiddenSettings;
  retireIsolate(); // The package may remember that it found nothing, and not look in the next call.
}

export function noteRefusal({ isRefusal, hiddenSettings: settings, path = "", message }: FileError): void {
  if (settings !== undefined) noteHiddenSettings(settings);
  if (!isRefusal || hiddenPaths.size >= MAX_HIDDEN_PATHS) return;
  hiddenPaths.set(path, message.slice(message.indexOf("'. ") + "'. ".length));
  cleanups.add(forgetAdvice);
}
