import { expect, test } from "vitest";
import { findConsultant, getControls, isTaskRunner } from "../../agent/runtime.ts";

const plain = { name: "mine", prompt: async () => ({ ok: true, output: "" }) };

test("a runtime with only a name and prompt has harmless controls, and is neither consultant nor task runner", async () => {
  const controls = getControls(plain);
  expect([controls.steer("a"), controls.followUp("a"), await controls.describeModel()]).toEqual([
    false,
    false,
    undefined,
  ]);
  expect(await controls.readSession()).toEqual({ id: null, past: [] });
  await expect(controls.useModel("other")).rejects.toMatchObject({
    code: "no_runtime",
    message: 'The runtime "mine" can\'t change its model.',
  });
  expect([findConsultant([plain]), isTaskRunner(plain)]).toEqual([undefined, false]);
});

test("the controls that a runtime has replace the defaults one by one", async () => {
  const controls = getControls({ ...plain, controls: { steer: () => true } });
  expect([controls.steer("a"), controls.followUp("a")]).toEqual([true, false]);
  await expect(controls.openSession(undefined)).rejects.toMatchObject({ code: "no_runtime" });
});
