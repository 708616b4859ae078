// `node:fs` for plugins. File effects act on an `Overlay` above the disk, an empty folder (examples) or a recording.
import { dirname, relative } from "node:path";
import { denied, type RhoError } from "../../../base/errors.ts";
import { isWithin } from "../../../base/paths.ts";
import { dictionary } from "../../../base/schema.ts";
import type { Handler } from "../handler.ts";
import type { EffectKind, ExampleRun, TrialRun } from "../kind.ts";
import type { LiveRun } from "../live.ts";
import { type Content, toBytes } from "../recording.ts";
import { DISK } from "./disk.ts";
import { errnoError } from "./errors.ts";
import { FileOperations } from "./operations.ts";
import { createStubLayer, newNode, Overlay } from "./overlay.ts";
import { read, write } from "./permissions.ts";
import { guardFileEffect } from "./placeholders.ts";
import { record, replay } from "./replay.ts";
import { type FileEffect, OPERATIONS } from "./requests.ts";
import { type Access, type FilePermissions, FileRules } from "./rules.ts";

/** An example's fields: `files` exist when it starts, and `written` is the text that files must hold when it ends. */
type Given = { files: Record<string, Content>; written: Record<string, string> };

type ObservedRun = Pick<ExampleRun<FilePermissions, Given>, "plugin" | "bounds" | "observer"> &
  Partial<Pick<TrialRun<FilePermissions>, "reach">>;

/** `FileRules` for trials and examples. They also apply `reach`, and report each allowed path to the observer. */
class ObservedRules extends FileRules {
  readonly #run: ObservedRun;

  constructor(run: ObservedRun) {
    super(run.plugin, run.bounds);
    this.#run = run;
  }

  #allow(access: Access, real: string, mark: "" | "/"): boolean {
    const path = relative(this.root, real).normalize("NFC");
    if (this.#run.reach?.(path) === false) return false;
    if (path) this.#run.observer?.used(access).add(path + mark);
    return true;
  }

  override may(access: Access, real: string): boolean {
    return super.may(access, real) && this.#allow(access, real, "");
  }

  override leadsTo(access: Access, real: string): boolean {
    return super.leadsTo(access, real) && this.#allow(access, real, "/");
  }

  override refusal(access: Access, real: string, given: string): RhoError {
    const isOutOfReach = isWithin(this.root, real) && this.#run.reach?.(relative(this.root, real)) === false;
    if (!isOutOfReach) return super.refusal(access, real, given);
    return denied(
      `This trial may not ${access} ${given}: the agent's trials reach only what the agent may read.`,
      'Put the file in an example\'s "files", or ask a person to run `rho try`.',
    );
  }
}

function live(run: LiveRun<FilePermissions>): Handler<FileEffect> {
  const rules = new FileRules(run.plugin, run.bounds);
  // A plugin with no write permission has nothing to commit, so its reads skip `performFile` and its locks.
  const readOnly = run.plugin.permissions.write.length === 0 && new FileOperations(rules, new Overlay(DISK));
  return async (effect, context) => {
    guardFileEffect(rules, effect, run.isTool ? undefined : run.redactor);
    if (effect.op === "fs.read") await run.beforeRead(effect.path, context);
    return readOnly ? readOnly.perform(effect, context.signal) : run.performFile(rules, effect, context);
  };
}

function example(run: ExampleRun<FilePermissions, Given>): Handler<FileEffect> {
  const { root } = run.bounds;
  const overlay = new Overlay(createStubLayer((real) => (isWithin(real, root) ? "directory" : undefined)));
  const files = new FileOperations(new ObservedRules(run), overlay);
  const locate = (path: string): string => {
    const real = files.locate(path, true);
    if (!isWithin(root, real)) throw denied(`"${path}" is outside the project.`);
    return real;
  };
  for (const [path, content] of Object.entries(run.given.files ?? {})) {
    const real = locate(path);
    files.makeFolder(dirname(real), true);
    if (overlay.kindOf(real) === "directory") throw errnoError("EISDIR");
    overlay.set(real, newNode("file", toBytes(content)));
  }
  for (const [path, text] of Object.entries(run.given.written ?? {})) {
    const real = locate(path);
    run.expect(path, text, async () => overlay.kindOf(real) && (await overlay.read(real, path)).toString());
  }
  return (effect, { signal }) => files.perform(effect, signal);
}

const TEXT = { type: "string" };

export const files: EffectKind<typeof OPERATIONS, FilePermissions, Given> = {
  operations: OPERATIONS,
  performer: "host",
  permissions: { read, write },
  exampleFields: {
    files: dictionary({ anyOf: [TEXT, { type: "object", required: ["base64"], properties: { base64: TEXT } }] }),
    written: dictionary(TEXT),
  },
  // No check here: `FileOperations` checks permissions, since only the overlay can resolve a path's links.
  guard: (_call, handler) => handler,
  live,
  example,
  trial(run) {
    const files = new FileOperations(new ObservedRules(run), run.overlay);
    return (effect, { signal }) => files.perform(effect, signal);
  },
  record,
  replay,
};
