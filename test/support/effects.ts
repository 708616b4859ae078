import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { applySteps, planSteps } from "../../generations/run/apply.ts";
import { UndoLog } from "../../generations/run/undo-log.ts";
import { NO_EFFECTS } from "../../sandbox/effects/effects.ts";
import { DISK } from "../../sandbox/effects/files/disk.ts";
import { files } from "../../sandbox/effects/files/files.ts";
import { FileOperations } from "../../sandbox/effects/files/operations.ts";
import { Overlay } from "../../sandbox/effects/files/overlay.ts";
import { http } from "../../sandbox/effects/http/http.ts";
import { secrets } from "../../sandbox/effects/secrets/secrets.ts";
import { storage } from "../../sandbox/effects/storage/storage.ts";
import { tools } from "../../sandbox/effects/tools/tools.ts";

const KINDS = { files, http, secrets, storage, tools };

/** Effects with these handlers, each under the name of its kind. Any other kind is as it is while a plugin loads. */
export function effectsWith({ note = NO_EFFECTS.note, ...handlers } = {}) {
  const byKind = new Map(Object.entries(handlers).map(([name, handler]) => [KINDS[name], handler]));
  return { handlerFor: (kind) => byKind.get(kind) ?? NO_EFFECTS.handlerFor(kind), note };
}

/** Performs one file effect as a live call does, and commits it at once. */
export async function performFile(rules, effect, signal = undefined) {
  using overlay = new Overlay(DISK);
  const reply = await new FileOperations(rules, overlay).perform(effect, signal);
  await commit(rules, overlay, signal);
  return reply;
}

/** The live handler of one call's file effects, without locks. `commit` writes its changes to the disk. */
export function openFiles(plugin, bounds, note) {
  const overlay = new Overlay(DISK, bounds.hidden[0]);
  let [rules, operations] = [];
  const performFile = (given, effect, { signal }) => {
    rules = given;
    operations ??= new FileOperations(rules, overlay);
    return operations.perform(effect, signal);
  };
  return {
    handler: files.live({ plugin, bounds, note, isTool: true, beforeRead() {}, watchAhead() {}, performFile }),
    commit: () => rules && commit(rules, overlay),
    [Symbol.dispose]: () => overlay[Symbol.dispose](),
  };
}

async function commit(rules, overlay, signal = undefined) {
  const steps = planSteps(overlay);
  if (steps.length === 0) return;
  signal?.throwIfAborted();
  const folder = mkdtempSync(join(tmpdir(), "rho-undo-"));
  const log = new UndoLog(join(folder, "log"), rules.root);
  const changedByOthers = (real) => {
    throw new Error(`${real} changed meanwhile.`);
  };
  try {
    await applySteps(steps, { root: rules.root, log, spill: overlay.spill, isLast: true, signal, changedByOthers });
  } finally {
    log.close();
    rmSync(folder, { recursive: true, force: true });
  }
}
