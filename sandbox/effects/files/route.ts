// Sends each file effect to the project's files or to the call's temporary folder.
import type { Handler } from "../handler.ts";
import { type FileRequest, touchesTemp } from "./record.ts";
import { type FileEffect, isReadAhead } from "./requests.ts";
import type { Bounds, FileRules } from "./rules.ts";
import type { TempFiles } from "./temp-files.ts";

/** The temporary folder is real in every mode, since nothing in it outlasts the call. */
export function createTempHandler(rules: FileRules, bounds: Bounds): Handler<FileEffect> {
  let files: TempFiles | undefined;
  return async (effect, { temp, signal }) => {
    files ??= new (await import("./temp-files.ts")).TempFiles(rules, temp.open(bounds));
    return files.perform(effect, signal);
  };
}

/** Makes a handler that declines to read ahead, so that the guest asks for each file as it needs it. */
export function routeFiles(
  root: string,
  inProject: Handler<FileEffect>,
  inTemp: Handler<FileEffect>,
): Handler<FileRequest> {
  return (effect, context) => {
    if (isReadAhead(effect)) return Promise.resolve({});
    return (touchesTemp(root, effect) ? inTemp : inProject)(effect, context);
  };
}
