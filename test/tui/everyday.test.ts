// What hands do to the terminal interface, on a real PTY: held keys, typing that goes on, stops and undos.
import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { installRecords } from "../support/records.ts";
import { eventually, project, startRho } from "../support/rho.ts";
import { KEY, openTerminal } from "./terminal.ts";

const flagsFor = (model) => ["--model", "mock", "--base-url", model.baseUrl];
const LEFT = "\x1b[D";

test("on a screen, a held Enter acts once, and what is typed stays with its record", async () => {
  await using rho = await startRho();
  using records = await installRecords(rho);
  await records.reset("a", "b", "", "");
  await using terminal = openTerminal(rho);
  await terminal.sees("generation 1");
  await terminal.runs("/list", "[a,b,,]");

  // A failure leaves the focus on its button.
  await terminal.does(KEY.shiftTab, "▸Fail");
  {
    using _heldDown = setInterval(() => terminal.pty.write("\r"), 20);
    await terminal.sees("It never works");
  }
  await terminal.does("\r\tmil", /▸ text +mil/);
  await terminal.loses("Running");
  expect(records.writes).toEqual(["fail"]);

  // Another button, a new run and closing the screen all leave the text.
  await terminal.does("\t\t\t\r\r", "[b,,]", /text +mil/);
  await terminal.does(KEY.esc, "› /list");
  await terminal.runs("/list", /text +mil/);

  let save = records.hold();
  await terminal.does("\tk\r", "Running");
  await save.reached;
  await terminal.does(`\x15egs${LEFT}`, /text +egs/);
  save.release();
  await terminal.sees("[b,,,milk]", /▸ text +egs/);
  await terminal.does("g\r", "[b,,,milk,eggs]", /text +_+/);
  await terminal.does("ham", /▸ text +ham/);
  await terminal.does("\x18", /text +_+/);

  await terminal.does(KEY.esc, "› /list");
  await terminal.runs('/editor {"id": 2}', "Editing 2");
  await terminal.does("\t too\t\t\t\t\r", "Editing 3", "Not saved", "text: b too", /text +_+/);
  await terminal.does("\t\t\t\r", "Editing 2", /text +b too/);

  await terminal.does(KEY.esc, "› /editor");
  await terminal.runs("/queue", "Next is 3");
  save = records.hold();
  await terminal.does("\tthree\r and more", /text +three and more/);
  save.release();
  await terminal.sees("Next is 4", "Not saved", "text: three and more", /text +_+/);
  await terminal.does("\x18", "Next is 4");
  await terminal.loses("Not saved");
  expect(await records.stored()).toBe("[b,three,,milk,eggs]");
});

test("a stop hands back every unread message as it was typed, and a second Ctrl-C doesn't lose them", async () => {
  using at = project({ ".rho/commands/tidy.md": "Tidy up $ARGUMENTS" });
  const steered = Promise.withResolvers();
  await using model = await startModel([
    () => steered.promise,
    () => terminal.done.then(() => ({ text: "Too late." })),
  ]);
  await using terminal = openTerminal(at, flagsFor(model));
  await terminal.sees("generation 0");
  await terminal.runs("begin", "Working");
  await eventually(() => expect(model.requests).toHaveLength(1));
  await terminal.does("/then test\r", "queued: test");
  await terminal.does("write a test first\r", "queued: write a test first");
  steered.resolve({ calls: [{ tool: "plugin_list" }] });
  await eventually(() => expect(model.requests).toHaveLength(2));
  await terminal.does("/tidy src\r", "queued: test", "queued: /tidy src");
  await terminal.does("\x03", "Stopped.", /─\n› test\n {2}\/tidy src\n─/);
  await terminal.does("\x03", /─\n›\n─/);
  await terminal.does(KEY.up, /─\n› test\n {2}\/tidy src\n─/);
});
