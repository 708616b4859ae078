import { expect, test } from "vitest";
import { machine } from "./machine.ts";

const IN_A_CHILD = { RHO_NODE: process.execPath };

async function launchUntilReady(command) {
  const launched = machine().launch([command], IN_A_CHILD);
  expect(await launched.next()).toBe("ready");
  return launched;
}

/** The launcher passes signals on in order, so a repeat of an earlier one would arrive before this one. */
function signalsSeen({ child, next }) {
  child.kill("SIGUSR2");
  return next();
}

test("input and the exit status pass through", async () => {
  const { run, launch } = machine();
  expect((await run(["exit", "2"], IN_A_CHILD)).status).toBe(2);
  const { child, next } = launch(["input"], IN_A_CHILD);
  child.stdin.end("a line");
  expect(await next()).toBe("a line");
});

test.each(["SIGINT", "SIGTERM", "SIGHUP"])("%s to the launcher alone reaches rho once", async (signal) => {
  const launched = await launchUntilReady("signals");
  launched.child.kill(signal);
  expect(await launched.next()).toBe(1);
  expect(await signalsSeen(launched)).toEqual([signal]);
  expect((await launched.done).status).toBe(0);
});

test("each Ctrl-C, which goes to the whole group, reaches rho once", async () => {
  const launched = await launchUntilReady("signals");
  for (const count of [1, 2]) {
    process.kill(-launched.child.pid, "SIGINT");
    expect(await launched.next()).toBe(count);
  }
  expect(await signalsSeen(launched)).toEqual(["SIGINT", "SIGINT"]);
});

test("the launcher dies of the signal that rho died of", async () => {
  const { child, done } = await launchUntilReady("spin");
  child.kill("SIGTERM");
  expect((await done).signal).toBe("SIGTERM");
});

test("SIGKILL on the launcher ends rho too, even in an endless loop", async () => {
  const { child, done } = await launchUntilReady("spin");
  child.kill("SIGKILL");
  expect((await done).signal).toBe("SIGKILL"); // `done` also waits for rho, which holds the output open.
});
