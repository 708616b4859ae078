// The library: each method checks its arguments, and calls the service.
import { RhoError, toFailure } from "../../base/errors.ts";
import type { Service } from "../service/service.ts";
import {
  checkGeneration,
  checkJson,
  checkName,
  checkOptionalName,
  checkOptions,
  checkPrompt,
  checkQuestion,
  checkValue,
  withoutProposalFields,
} from "./checks.ts";
import type { Rho } from "./rho.ts";
import * as schemas from "./schemas.ts";

export function createLibrary(service: Service, hasAgent: boolean): Rho {
  const { proposals, generations, plugins, tools, secrets, checkpoints, agent, closing, close } = service;
  /** Runs `method` and copies its result, so that a caller who edits the result doesn't edit rho's state. */
  async function run<T>(method: () => T | Promise<T>): Promise<T> {
    closing.throwIfAborted();
    return structuredClone(await method());
  }
  function requireAgent(): Service["agent"] {
    if (hasAgent) return agent;
    throw new RhoError("no_runtime", {
      problem: "This rho was opened with no agent.",
      remedy: "Pass `agent: {}` to createRho.",
    });
  }
  return {
    propose: (options = {}) => run(() => proposals.propose(checkOptions("propose", options, schemas.PROPOSE))),
    review: () => run(proposals.review),
    recordedInput: (id) =>
      run(() => proposals.recordedInput(checkValue("recordedInput", id, schemas.natural, "Pass a past call's id."))),
    approve: (choice) =>
      run(() =>
        proposals.approve(checkOptions("approve", withoutProposalFields(choice, schemas.APPROVE), schemas.APPROVE)),
      ),
    reject: (choice = {}) =>
      run(() =>
        proposals.reject(checkOptions("reject", withoutProposalFields(choice, schemas.REJECT), schemas.REJECT)),
      ),
    tools: () => run(tools.list),
    call: (tool, input = {}, options) => tools.call(tool, input, { signal: options?.signal }),
    prompt: (prompt, options = {}) =>
      run(() => {
        checkPrompt(options);
        return requireAgent().prompt(String(prompt ?? ""), options);
      }).catch((error) => ({ ok: false, error: toFailure(error, "internal") })),
    consult: (question) =>
      run(() => {
        checkQuestion(question);
        return requireAgent().consult(question, question.signal);
      }),
    status: () => run(generations.status),
    generations: () => run(generations.list),
    planRollback: (options = {}) =>
      run(() => generations.planRollback(checkOptions("planRollback", options, schemas.ROLLBACK))),
    rollback: (options = {}) => run(() => generations.rollback(checkOptions("rollback", options, schemas.ROLLBACK))),
    diff: (from, to) => run(() => generations.diff(checkGeneration("diff", from), checkGeneration("diff", to))),
    safeMode: (on) =>
      run(() => generations.setSafeMode(checkValue("safeMode", on, schemas.flag, "Pass true or false."))),
    policy: (policy) => run(() => proposals.standingPolicy(policy)),
    gc: (options = {}) => run(() => generations.gc(checkOptions("gc", options, schemas.GC).keep)),
    add: (source, options = {}) =>
      run(() => plugins.add(checkName("add", source), checkOptions("add", options, schemas.ADD))),
    try: (tool, input = {}, options = {}) =>
      run(() => plugins.try(checkName("try", tool), checkJson(input), checkOptions("try", options, schemas.TRY))),
    test: (plugin, options = {}) =>
      run(() => plugins.test(checkOptionalName("test", plugin), checkOptions("test", options, schemas.TEST).signal)),
    show: (plugin) => run(() => plugins.show(checkName("show", plugin))),
    logs: (plugin) => run(() => plugins.logs(checkName("logs", plugin))),
    disable: (plugin) => run(() => plugins.setEnabled(checkName("disable", plugin), false)),
    enable: (plugin) => run(() => plugins.setEnabled(checkName("enable", plugin), true)),
    restore: (plugin, generation) =>
      run(() =>
        plugins.restore(
          checkName("restore", plugin),
          generation === undefined ? undefined : checkGeneration("restore", generation),
        ),
      ),
    records: (options = {}) => run(() => plugins.records(checkOptions("records", options, schemas.RECORDS))),
    clearRecords: (plugin) =>
      run(() => plugins.records({ clear: { plugin: checkOptionalName("clearRecords", plugin) } })),
    secrets: () => run(secrets.list),
    setSecret: (name, value) =>
      run(() =>
        secrets.set(
          checkName("setSecret", name),
          checkValue("setSecret", value, schemas.text, "Pass the value as a string."),
        ),
      ),
    removeSecret: (name) => run(() => secrets.remove(checkName("removeSecret", name))),
    checkpoints: () => run(checkpoints.list),
    planUndo: (choice = {}) => run(() => checkpoints.planUndo(checkOptions("planUndo", choice, schemas.PLAN_UNDO))),
    undo: (choice = {}) => run(() => checkpoints.undo(checkOptions("undo", choice, schemas.UNDO))),
    close,
    [Symbol.asyncDispose]: close,
  };
}
