import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { BIN, eventually, plugin, project, start, startRho } from "../support/rho.ts";
import { BOARD, greeter } from "./plugins.ts";
import { ESCAPED, KEY, openTerminal, PLANTED } from "./terminal.ts";

const flagsFor = (model) => ["--model", "mock", "--base-url", model.baseUrl];
const lastWords = ({ body }) => JSON.stringify(body.messages.at(-1).content);
const YES = `${KEY.shiftTab}y\r`;

test("a person reviews, approves, rejects, watches a revert and rolls back, and no early key answers", async () => {
  await using rho = await startRho({ ".rho/plugins/greeter.ts": greeter(1) });
  const go = Promise.withResolvers();
  await using model = await startModel([() => go.promise, { text: "It was decided." }]);
  await using terminal = openTerminal(rho, flagsFor(model));
  await terminal.sees("generation 0");
  {
    using _heldDown = setInterval(() => terminal.pty.write("y\x7f"), 20);
    await terminal.sees("Proposal for generation 1", "+ read docs/**", "no past calls to replay", ESCAPED);
  }
  await terminal.does("half a thou", "Shift-Tab to answer");
  await terminal.does("ght\r", "› half a thought", "Working");
  expect((await rho.status()).generation).toBe(0);

  // The run goes on beside the card. A paste selects nothing, and Enter alone only opens the review,
  // which the keys that were already on their way don't answer.
  go.resolve({ calls: [{ tool: "plugin_wait" }] });
  await terminal.sees("Waiting for your decision");
  await terminal.does(`draft${KEY.shiftTab}\x1b[200~y\r\x1b[201~\ry\r`, /Review [\da-f]{12}/, "Enter takes the choice");
  expect((await rho.status()).generation).toBe(0);
  await terminal.does(KEY.end, '+  name: "greeter"');
  await terminal.does(
    "y\r",
    "Generation 1 is active, approved by a person in the terminal",
    "It was decided.",
    "› draft",
  );
  await terminal.runs('\x15/call greet {"name": "Ada"}', `Hello 1, Ada${ESCAPED}`);

  // A card that is replaced while it is being answered takes the answer with it.
  rho.save("greeter.ts", greeter(2));
  await terminal.sees(
    "1.0.0 → 2.0.0",
    "+ read notes/**",
    "0 of 1 past call gives the same result",
    "Shift-Tab to answer",
  );
  await rho.call("greet", { name: "Bo" }); // In another process.
  await terminal.sees("Newer calls have made the replay worse", "2 of 2 past calls differ", "Shift-Tab to answer");
  await terminal.does(`${KEY.shiftTab}y`, "▸ Approve");
  rho.save("greeter.ts", greeter(3));
  await terminal.sees("1.0.0 → 3.0.0");
  await terminal.does("\r", "Shift-Tab to answer");
  await terminal.does(`${KEY.shiftTab}n\r`, "Why do you reject greeter?");
  await terminal.does("too loud\r", "The proposal was rejected");
  expect(await rho.propose()).toMatchObject({ proposal: null, held: [{ reason: "too loud" }] });

  rho.save("greeter.ts", greeter(4));
  await terminal.sees("1.0.0 → 4.0.0", "Shift-Tab to answer");
  await terminal.does(YES, "Generation 2 is active");
  for (let crash = 0; crash < 3; crash++) await rho.call("greet", { name: "crash" }); // In another process.
  await terminal.sees(/Generation 3 is active, .*revert/, "· generation 3");

  await terminal.runs("/generations", "* 3");
  await terminal.runs("/rollback 2", "Roll back?");
  await terminal.does(KEY.esc, "Nothing was changed.");
  await terminal.runs("/rollback 0", "Roll back?", "Enter takes the choice");
  await terminal.does("y\r", "Roll back? Yes.", "· generation 4");
  await rho.safeMode(true);
  await terminal.sees("generation 4 · safe mode");
  terminal.expectNothingPlanted();
});

test("one plugin of a batch is decided alone, and the rest only once all of its summary has been on the screen", async () => {
  await using rho = await startRho();
  for (const name of ["a", "b", "c", "d", "e", "f", "g"]) {
    const read = [1, 2, 3, 4, 5, 6].map((n) => `${name}/a-long-name-${n}/**`);
    const requires = name === "b" ? 'requires: { c: "*" },' : "";
    rho.save(
      `${name}.ts`,
      plugin(name, "return 1;", { fields: `permissions: ${JSON.stringify({ read })}, ${requires}` }),
    );
  }
  await rho.propose();
  {
    await using watching = openTerminal(rho, ["watch"]);
    await watching.sees("Approve? [y]es");
    await watching.does("y nobody\r", "Name one of: a, b, c");
    await watching.does("y b\r", "b can't be approved without c. Approve them together?");
    await watching.does("y\r", "b 1.0.0 added, c 1.0.0 added", /Proposal for generation 2.*Approve\? \[y\]es/s);
  }
  await using terminal = openTerminal(rho, [], { cols: 80, rows: 18 });
  await terminal.sees("Shift-Tab to answer");
  await terminal.runs("/review a", "Reject a (n)", "Enter takes the choice");
  await terminal.does("n\r", "Why do you reject a?");
  await terminal.does("no use\r", "4 to check", "Shift-Tab to answer");
  await terminal.does(KEY.shiftTab, "Enter takes the choice", "more line");
  await terminal.does("y\r", "The summary has more lines", "g/a-long-name-6/**");
  expect(await rho.status()).toMatchObject({ generation: 1, proposal: { plugins: ["d", "e", "f", "g"] } });
  await terminal.does("y\r", "Generation 2 is active");
});

test("a person chats, steers and stops, and finds it all again in the next run", async () => {
  using at = project({ "notes.txt": `one\n${PLANTED}\n`, [`notes${PLANTED}`]: "", "long.txt": "row\n".repeat(50) });
  const [steered, helped] = [Promise.withResolvers(), Promise.withResolvers()];
  await using model = await startModel([
    () => steered.promise,
    { calls: [{ tool: "task", input: { description: `Look ${PLANTED}`, prompt: "Look around" } }] },
    { text: `Searching ${PLANTED}`, calls: [{ tool: "grep", input: { pattern: "one" } }] },
    () => helped.promise,
    { calls: [{ tool: "grep", input: { pattern: "row", path: "long.txt" } }, { tool: `no${PLANTED}` }] },
    {
      text: `# Done\n\n- **all** of [it](https://example.com/a) &#27;[8m\n\n[x](<https://example.com/${PLANTED}>) ${PLANTED}\n\n~~~ts\nif (a < b) "&amp;${PLANTED}";\n~~~`,
    },
    () => terminal.done.then(() => ({ text: "Too late." })),
    { text: "A summary." },
  ]);
  await using terminal = openTerminal(at, [...flagsFor(model), "--budget-tokens", "900000"]);
  await terminal.sees("mock", "0 of 900k tokens", "of $25.00 today");
  await terminal.runs("/budget", "No model was called today.");
  await terminal.runs("/secret set TOKEN", "not shown");
  await terminal.does("hunter2-hunter2", "(hidden)");
  await terminal.does("\r", "TOKEN");
  await terminal.loses("(hidden)");
  expect(terminal.written()).not.toContain("hunter2");

  await terminal.does("/gener", "list the generations");
  await terminal.does("\x03/call plugin_li\t", "› /call plugin_list");
  await terminal.does("\x03edit note\t", "edit notes.txt");
  await terminal.does("\nwith \x1b[200~care\x1b[201~\r", "Working");
  await eventually(() => expect(model.requests).toHaveLength(1));
  expect(lastWords(model.requests[0])).toContain("edit notes.txt\\nwith care");
  await terminal.does("and be brief\r", "queued: and be brief");
  steered.resolve({
    calls: [
      { tool: "edit", input: { path: "notes.txt", edits: [{ replace: { old_text: "one", new_text: "one two" } }] } },
    ],
  });
  await terminal.sees("○ task-1", "│ ✓ grep one", `Searching ${ESCAPED}`);
  expect(lastWords(model.requests[1])).toContain("and be brief");
  expect(terminal.all()).toMatch(/✓ edit notes.txt\n.*│ -one\n {2}│ \+one two/s);
  helped.resolve({ text: `Found ${PLANTED}` });
  await terminal.sees(
    "• Done",
    "- all of it (https://example.com/a)",
    `if (a < b)\n  "&amp;${ESCAPED}`,
    "Ctrl-O unfolds",
    "unknown_tool",
    "720 of 900k tokens",
  );
  expect(terminal.all()).not.toContain("long.txt:50");
  await terminal.does(KEY.ctrlO, "long.txt:50");

  await terminal.runs(`${KEY.ctrlO}wait for ever`, "Working");
  await eventually(() => expect(model.requests).toHaveLength(7));
  await terminal.does("unread\r", "queued: unread");
  await terminal.does(KEY.esc, "Stopped.", "› unread");
  terminal.resize(24, 12);
  await terminal.sees(/^─{24}\n› unread\n─{24}$/m, "generation 0");
  terminal.resize(100, 36);
  await terminal.runs('\x15/call grep {"pattern": "hunter2-hunter2"}', "› /call grep");
  await terminal.runs("/caps", /audit +no tools/, "read, write, edit", /loop-tools +task, todo/);
  await terminal.runs("/budget", /^model +calls/m, "So far: ");
  await terminal.runs("/help", "/compact", "/rollback");
  await terminal.runs("/model other", "The model is now", /other.* · generation 0/);
  await terminal.runs("/compact", "Compacted the conversation");
  await terminal.runs("/quit", "To carry on later: rho --resume");
  expect(await terminal.done).toMatchObject({ exitCode: 0 });
  expect(terminal.all().trimEnd()).toMatch(/\nTo carry on later: rho --resume \S+$/);
  terminal.expectNothingPlanted();
  terminal.expectRestored();
  const typed = readdirSync(at.home, { recursive: true }).find((file) => file.endsWith("typed.jsonl"));
  expect(readFileSync(join(at.home, typed), "utf8")).not.toContain("hunter2");

  await using again = openTerminal(at, [...flagsFor(model), "--continue"], { env: { NO_COLOR: "1" }, rows: 80 });
  await again.sees("› edit notes.txt", "✓ edit notes.txt", "• Done");
  await again.does(KEY.up.repeat(3), "› /model other");
  await again.runs("\x03/clear", "This is a new session");
  await again.runs("/resume", "▸ edit notes.txt");
  await again.does("\r", /› \/resume\s+Carrying on session/);
  again.pty.kill("SIGTERM");
  await again.done;
  again.expectRestored();
  again.expectNothingPlanted();
  const styles = (run) =>
    run
      .written()
      .split("\x1b")
      .filter((code) => /^\[[1-9][\d;]*m/.test(code)).length;
  expect([styles(terminal) > 0, styles(again)]).toEqual([true, 0]);
});

test("a screen's forms and buttons work, a view is drawn in the agent's card, and a call's question waits", async () => {
  await using rho = await startRho({ ".rho/plugins/board.ts": BOARD });
  await rho.install("guard", "return 1;");
  const setup = 'ctx.gate(["plugin_list"], () => { throw new Error("x"); });';
  await rho.install("guard", "return 1;", { version: "2.0.0", setup });
  for (let crash = 0; crash < 3; crash++) await rho.call("plugin_list"); // A person now stands in for the gate.
  const go = Promise.withResolvers();
  await using model = await startModel([
    { calls: [{ tool: "board" }] },
    () => go.promise,
    { text: "Shown." },
    { text: "Summed." },
  ]);
  await using terminal = openTerminal(rho, flagsFor(model), { rows: 70 });
  await terminal.sees("generation 3");
  await terminal.runs("/board", `Board ${ESCAPED}`, "Strong", "0 in all", "████", "30 ┤", "No rows.", "[ Add ]");
  await terminal.does("\tmilk\rmany\t\t\t\r", "Give a number");
  await terminal.does(`\x153\t${KEY.right}\t\t\r`, '✓ {"added":"milk","isNoteKept":true', "1 in all", '[3,"big"]');
  await terminal.does(`${KEY.shiftTab.repeat(2)}\ry\r`, `Drop it? ${ESCAPED}`, "Enter takes the choice");
  await terminal.does("\r", "Esc closes", "1 in all");
  await terminal.does("\r", "Enter takes the choice");
  await terminal.does("y\r", "✓ Done.", "0 in all");
  await terminal.does(`${KEY.shiftTab}\r`, "Another view");
  await terminal.does(KEY.esc, "› /board");
  await terminal.runs("/memo", "▸ text*", "Ctrl-J starts a line");
  await terminal.does("one\ntwo\\\rthree\r", "one | two | three");
  await terminal.does(KEY.esc, "› /memo");
  await terminal.runs("show the board", "✓ board", `│ Board ${ESCAPED}`);

  await terminal.does("ye", "› ye");
  go.resolve({ calls: [{ tool: "plugin_list" }] });
  await terminal.sees("Allow plugin_list {}?", "Shift-Tab to answer");
  await terminal.does("s\r", "queued: yes", "Allow plugin_list {}?");
  await terminal.does("/then sum up\r", "queued: sum up");
  await terminal.does(
    `${KEY.shiftTab}\r`,
    "Allow plugin_list {}? No.",
    "A person refused",
    /Shown\..*› sum up.*Summed/s,
  );
  terminal.expectNothingPlanted();
  terminal.pty.kill("SIGQUIT");
  await terminal.done;
  terminal.expectRestored();

  const [listed, printed, json, unknown] = await Promise.all([
    rho.json("screen"),
    rho.cli("screen", "board"),
    rho.json("screen", "board", "{}"),
    rho.json("screen", "about"),
  ]);
  expect(listed.screens).toMatchObject([{ name: "board", plugin: "board" }, { name: "memo" }]);
  expect(printed.stdout).toMatch(/Plain \\u001b.*Strong.*0 in all.*\[ Add \]/s);
  expect(printed.stdout).not.toMatch(/[^\P{Cc}\n]/u);
  expect(json).toMatchObject({ ok: true, output: { title: `Board ${PLANTED}` } });
  expect(unknown.error.code).toBe("unknown_tool");
});

test("the shell gets its terminal back at Ctrl-Z and after a crash, and a dumb one gets the line REPL", async () => {
  using at = project({ "crash.cjs": 'process.on("SIGALRM", () => { throw new Error("planted crash"); });' });
  const env = { PS1: "shell$ ", RHO: BIN, NODE: process.execPath };
  await using terminal = openTerminal(at, [], { command: ["bash", "--norc", "--noediting", "-i"], env });
  const mode = (when) =>
    terminal.does(`echo ${when}$(stty -a | grep -o '.icanon')\r`, new RegExp(`^${when} icanon`, "m"));
  await terminal.does(`sh -c 'echo $$ > pid; exec "$NODE" -r ./crash.cjs "$RHO"'\r`, "no model", "/demo");
  await terminal.does("kept\x1a", "Stopped");
  terminal.expectRestored();
  await mode("stopped");
  await terminal.does("fg\r", /^› kept\n─+\n {2}no model.*\n*(?![\s\S])/m);
  await terminal.does(" on", "› kept on");
  process.kill(Number(readFileSync(join(at.root, "pid"), "utf8")), "SIGALRM");
  await terminal.sees("Error: planted crash", /shell\$\n*$/);
  terminal.expectRestored();
  await mode("crashed");
  await terminal.does('TERM=dumb "$NODE" "$RHO"\r', "rho>");
  await terminal.does("\x04", /shell\$\n*$/);
});

test("when its terminal goes away, the interface closes", async () => {
  using at = project();
  const line = 'trap "" HUP; "$0" "$1" 2> stderr; echo "status $?" >> stderr';
  await using gone = start(["sh", "-c", line, process.execPath, BIN], { cwd: at.root, env: at.env, terminal: true });
  await gone.sees("no model");
  gone.child.kill("SIGKILL");
  await eventually(() => expect(readFileSync(join(at.root, "stderr"), "utf8")).toBe("status 0\n"));
});
