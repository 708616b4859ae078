// `node:fs` for plugins. File effects act on an `Overlay` above the disk, an empty folder (examples) or a recording.
import { dirname, join, relative } from "node:path";
import { denied, type RhoError } from "../../../base/errors.ts";
import { isWithin } from "../../../base/paths.ts";
import { dictionary } from "../../../base/schema.ts";
import type { EffectReply, Handler } from "../handler.ts";
import type { EffectKind, ExampleRun, TrialRun } from "../kind.ts";
import type { LiveRun } from "../live.ts";
import { type Content, toBytes } from "../recording.ts";
import { DISK } from "./disk.ts";
import { errnoError } from "./errors.ts";
import { newNode } from "./layer.ts";
import { listMany } from "./list-many.ts";
import { FileOperations } from "./operations.ts";
import { Overlay } from "./overlay.ts";
import { read, write } from "./permissions.ts";
import { PlaceholderGuard } from "./placeholders.ts";
import { type FileRequest, record } from "./record.ts";
import { replay } from "./replay.ts";
import { type FileEffect, isContentRead, isReadAhead, OPERATIONS, type ReadAheadEffect } from "./requests.ts";
import { createTempHandler, routeFiles } from "./route.ts";
import { type Access, type FilePermissions, FileRules } from "./rules.ts";

/** An example's fields: `files` exist when it starts, and `written` is the text that files must hold when it ends. */
type Given = { files: Record<string, Content>; written: Record<string, string> };

type ObservedRun = Pick<ExampleRun<FilePermissions, Given>, "plugin" | "bounds" | "observer" | "overlay"> &
  Partial<Pick<TrialRun<FilePermissions>, "reach">>;

/** `FileRules` for trials and examples. They also apply `reach`, and report each allowed path to the observer. */
export class ObservedRules extends FileRules {
  readonly #run: ObservedRun;

  constructor(run: ObservedRun) {
    super(run.plugin, run.bounds, (text) => run.observer?.note({ type: "log", level: "warn", text }));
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

  override findReadableIn(folder: string): (name: string) => boolean {
    return (name) => this.may("read", join(folder, name));
  }

  override mayLearnOf(real: string): boolean {
    return super.mayLearnOf(real) && this.#run.reach?.(relative(this.root, real)) !== false;
  }

  override warnOfHiddenFile(real: string, isFolder: boolean): void {
    if (this.#run.reach?.(relative(this.root, real)) !== false) super.warnOfHiddenFile(real, isFolder);
  }

  override refusal(access: Access, real: string, given: string): RhoError {
    const isOutOfReach = isWithin(this.root, real) && this.#run.reach?.(relative(this.root, real)) === false;
    if (!isOutOfReach) return super.refusal(access, real, given);
    return denied(
      `This trial may not ${access} ${given}: the agent's trials reach no file of keys.`,
      'Put the file in an example\'s "files", or ask a person to run `rho try`.',
    );
  }
}

function live(run: LiveRun<FilePermissions>): Handler<FileRequest> {
  const rules = new FileRules(run.plugin, run.bounds, (text) => run.note({ type: "log", level: "warn", text }));
  const placeholders = new PlaceholderGuard(rules, run.isTool ? undefined : run.redactor);
  // A plugin with no write permission has nothing to commit, so its reads skip `performFile` and its locks.
  const readOnly = run.plugin.permissions.write.length === 0 && new FileOperations(rules, new Overlay(DISK));
  const inProject: Handler<FileEffect> = async (effect, context) => {
    placeholders.check(effect);
    if (isContentRead(effect)) await run.beforeRead(effect.path, context);
    return readOnly ? readOnly.perform(effect, context.signal) : run.performFile(rules, effect, context);
  };
  const performInTemp = createTempHandler(rules, run.bounds);
  const routed = routeFiles(rules.root, inProject, async (effect, context) => {
    if (!readOnly) placeholders.check(effect); // A program could copy the file into the project.
    return performInTemp(effect, context);
  });
  let readAhead: ((effect: ReadAheadEffect, ended: AbortSignal) => EffectReply) | undefined;
  return async (effect, context) => {
    // What a nested call reads may count as its caller's read, which must be noted before it is made.
    if (!isReadAhead(effect) || run.isNested) return routed(effect, context);
    readAhead ??= (await import("./read-ahead.ts")).createReadAhead(rules, (...file) => run.watchAhead(...file));
    return readAhead(effect, context.signal);
  };
}

function observe(run: ObservedRun): { files: FileOperations; handler: Handler<FileRequest> } {
  const rules = new ObservedRules(run);
  const files = new FileOperations(rules, run.overlay);
  const inProject: Handler<FileEffect> = (effect, { signal }) => files.perform(effect, signal);
  return { files, handler: routeFiles(rules.root, inProject, createTempHandler(rules, run.bounds)) };
}

function example(run: ExampleRun<FilePermissions, Given>): Handler<FileRequest> {
  const { bounds, overlay } = run;
  const { root } = bounds;
  const { files, handler } = observe(run);
  const locate = (path: string): string => {
    const real = files.locate(path, true);
    if (!isWithin(root, real)) throw denied(`"${path}" is outside the project.`);
    return real;
  };
  for (const [path, content] of Object.entries(run.given.files ?? {})) {
    const real = locate(path);
    files.makeFolder(dirname(real), true);
    if (overlay.kindOf(real) === "directory") throw errnoError("EISDIR");
    const [node, held] = [newNode("file"), toBytes(content)];
    const { length } = held;
    overlay.set(real, { ...node, stat: { ...node.stat, size: length }, pieces: [{ position: 0, length, held }] });
  }
  for (const [path, text] of Object.entries(run.given.written ?? {})) {
    const real = locate(path);
    run.expect(path, text, async () => overlay.kindOf(real) && (await overlay.read(real, path)).toString());
  }
  return handler;
}

const TEXT = { type: "string" };

export const files: EffectKind<typeof OPERATIONS, FilePermissions, Given, FileRequest> = {
  operations: OPERATIONS,
  performer: "host",
  permissions: { read, write },
  exampleFields: {
    files: dictionary({ anyOf: [TEXT, { type: "object", required: ["base64"], properties: { base64: TEXT } }] }),
    written: dictionary(TEXT),
  },
  // No check here: `FileOperations` checks permissions, since only the overlay can resolve a path's links.
  guard: (_call, handler) => (effect, context) =>
    effect.op === "fs.listMany" ? listMany(handler, effect, context) : handler(effect, context),
  live,
  example,
  trial: (run) => observe(run).handler,
  record,
  replay(playback) {
    const { plugin, bounds, options } = playback;
    const reach = options.today?.reach;
    return replay(playback, () => new ObservedRules({ plugin, bounds, overlay: playback.files.overlay, reach }));
  },
};
