// Everyday use of the terminal interface, on a real PTY: held keys, typing ahead, stopping and undoing.
import { existsSync, mkdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { installRecords } from "../support/records.ts";
import { eventually, project, startRho } from "../support/rho.ts";
import { ESCAPED, KEY, openTerminal, PLANTED } from "./terminal.ts";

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

const write = (path, content) => ({ tool: "write", input: { path, content } });
const BASH = { calls: [{ tool: "bash", input: { command: "true" } }] };

/** A project with a file that is too large to copy, and a way to read its files. */
function withLargeFile() {
  const at = project({ "big.bin": "" });
  const path = (name) => join(at.root, name);
  truncateSync(path("big.bin"), 257 * 2 ** 20);
  return { ...at, path, read: (name) => existsSync(path(name)) && readFileSync(path(name), "utf8") };
}

test("/undo is refused during a turn, shows the whole diff, and restores only what it showed", async () => {
  using at = withLargeFile();
  const [odd, last] = [`odd${PLANTED}`, Promise.withResolvers()];
  const long = `${"row\n".repeat(200)}the end ${PLANTED}\n`;
  await using model = await startModel([
    { calls: [write(odd, long), write("a.txt", "agent\n"), write("b.txt", "agent\n")] },
    BASH,
    () => last.promise,
  ]);
  await using terminal = openTerminal(at, flagsFor(model));
  await terminal.sees("generation 0");
  await terminal.runs("Make files", "Checkpoints can't fully cover big.bin");
  await eventually(() => expect(model.requests).toHaveLength(3));
  await terminal.does("/undo 1 --yes\r", "The agent is still at work");
  last.resolve({ text: "Made them." });
  await terminal.runs("/checkpoints", /1 .* Make files/, "Next: /undo N");
  expect(terminal.all().match(/can't fully cover/g)).toHaveLength(1);

  writeFileSync(at.path("a.txt"), "mine\n");
  const armed = "Enter takes the choice";
  await terminal.runs("/undo", /is deleted +odd\\u001b/, /a.txt +You have changed it since/, armed);
  await terminal.does(KEY.end, `-the end ${ESCAPED}`);
  await terminal.does("\r", "Nothing was changed.");
  await terminal.runs("/undo", armed);
  writeFileSync(at.path("b.txt"), "mine too\n");
  await terminal.does("y\r", "The files have changed since that diff was shown");
  expect(at.read(odd)).toBe(long);
  await terminal.runs("/undo", armed);
  await terminal.does("y\r", "Undone.", "Not put back: 2", "Next: /undo 2");
  expect([odd, "a.txt", "b.txt"].map(at.read)).toEqual([false, "mine\n", "mine too\n"]);

  await terminal.runs("/undo 1", "Nothing would be put back.", armed);
  await terminal.does("o\r", "a.txt with your own change to it", "-mine too", armed);
  await terminal.does("y\r", "Next: /undo 3");
  expect(["a.txt", "b.txt"].map(at.read)).toEqual([false, false]);
  terminal.expectNothingPlanted();
});

test("the line REPL names what can't be kept, and undoes after its diff, which a pipe may only list", async () => {
  using at = withLargeFile();
  const turn = [{ calls: [write("a.txt", `${PLANTED}\n`)] }, BASH, { text: "Made it." }];
  await using model = await startModel(turn);
  await using terminal = openTerminal(at, [...flagsFor(model), "--plain"]);
  await terminal.sees("rho>");
  await terminal.does("Make it\r", "Checkpoints can't fully cover big.bin", /Made it.*rho>\n*$/s);
  const piped = await at.begin([], { input: "/checkpoints\n/undo --yes\n" }).done;
  expect(piped.stdout).toContain("Make it");
  expect(piped.stderr).toContain("/undo doesn't run from a pipe");
  await terminal.does("/undo\r", `-${ESCAPED}`, "Undo? [y/N]");
  expect(at.read("a.txt")).toBeTruthy();
  await terminal.does("y\r", "Next: /undo 2");
  expect(at.read("a.txt")).toBe(false);
  terminal.expectNothingPlanted();
});

test("stream-json has a line for a checkpoint's warning", async () => {
  using at = withLargeFile();
  await using model = await startModel([BASH, { text: "Done." }]);
  const { stdout } = await at.cli("run a command", ...flagsFor(model), "--output-format", "stream-json");
  expect(stdout).toContain('{"type":"checkpoint_warning","message":"Checkpoints can\'t fully cover big.bin');
});

test("an undo's hints keep to the paths that were asked for, and lead past a checkpoint that is left", async () => {
  await using rho = await startRho();
  const save = (name) => writeFileSync(join(rho.root, name), "mine");
  mkdirSync(join(rho.root, "src"));
  await rho.call("write", { path: "first.txt", content: "agent" });
  await rho.call("bash", { command: "echo agent | tee 'src/a b' src/c other" });
  for (const name of ["src/a b", "other"]) save(name);
  const undo = (...args) => rho.begin(["undo", "--yes", ...args], { cwd: join(rho.root, "src") }).done;
  expect((await undo("--only", "a b")).stderr).toContain("`rho undo 2 --only 'a b' --overwrite`");
  expect((await undo("--only", ".")).stdout).toContain("Next: rho undo 2 --only . --overwrite");
  expect((await undo("2")).stderr).toContain("`rho undo 1` leaves it and goes further back.");
});
