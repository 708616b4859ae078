import { expect, test } from "vitest";
import { Deadline } from "../../base/clock.ts";
import { ManualClock } from "../support/clock.ts";

test("a deadline stands still until the last of two overlapping pauses ends", async () => {
  const clock = new ManualClock();
  using deadline = new Deadline(1000, clock);
  const waits = [Promise.withResolvers(), Promise.withResolvers()];
  clock.advance(600);
  const pauses = waits.map(({ promise }) => deadline.pausedFor(() => promise));
  for (const [index, wait] of waits.entries()) {
    clock.advance(5000);
    wait.resolve();
    await pauses[index];
  }
  clock.advance(399);
  expect(deadline.signal.aborted).toBe(false);
  clock.advance(1);
  expect(deadline.signal.aborted).toBe(true);
});

test("a deadline that is disposed during a pause never expires", async () => {
  const clock = new ManualClock();
  const deadline = new Deadline(1000, clock);
  await deadline.pausedFor(async () => deadline[Symbol.dispose]());
  clock.advance(5000);
  expect(deadline.signal.aborted).toBe(false);
});
