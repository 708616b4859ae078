// Everyday input to the console, in a real Chromium: double clicks, held keys, typing during a call, reloads and undos.
import { existsSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Locator, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { BROWSER, launch, openTab, shows } from "../support/browser.ts";
import { startModel } from "../support/model.ts";
import { installRecords } from "../support/records.ts";
import { eventually, project, startRho } from "../support/rho.ts";
import { asDisplayed, planted } from "./browser-plugins.ts";

describe.skipIf(!BROWSER && !process.env.TEST_NEEDS_BROWSER)("the console in everyday use", () => {
  const parts = new AsyncDisposableStack();
  const turns = [];
  let rho: Awaited<ReturnType<typeof startRho>>;
  let model: Awaited<ReturnType<typeof startModel>>;
  let records: Awaited<ReturnType<typeof installRecords>>;
  let tab: Awaited<ReturnType<typeof openTab>>;
  let page: Page;
  let main: Locator;
  let origin: string;
  let token: string;

  const button = (name) => page.getByRole("button", { name, exact: true });
  const field = () => main.getByRole("textbox", { name: "Text" });
  const box = () => page.getByLabel("Message", { exact: true });
  const expectValue = (where, text) => eventually(async () => expect(await where.inputValue()).toBe(text));
  const isIdle = () => page.locator(".view[aria-busy=false]").waitFor();
  /** Moves the page's clock past the time in which a press counts as a repeat. */
  const pause = () => page.clock.runFor(700);
  const click = (where) => pause().then(() => where.click());

  async function open(path, ...texts) {
    await page.evaluate(() => (location.hash = "#/nowhere"));
    await shows(main, "There is no such page");
    await page.goto(`${origin}/#/${path}`);
    await shows(main, ...texts);
    await pause();
  }

  /** Stops the page's clock, so that a busy machine can't stretch the time between two presses. */
  async function stopClock() {
    await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 10_000);
    return { [Symbol.asyncDispose]: () => page.clock.resume() };
  }

  async function findCentre(where) {
    const { x, y, width, height } = await where.boundingBox();
    return [x + width / 2, y + height / 2];
  }

  async function say(text, key = "Enter") {
    await box().fill(text);
    await page.keyboard.press(key);
  }

  /** A reply that the model holds back. */
  function holdReply() {
    const [reached, reply] = [Promise.withResolvers(), Promise.withResolvers()];
    turns.push(() => {
      reached.resolve();
      return reply.promise;
    });
    return { reached: reached.promise, give: reply.resolve };
  }

  beforeAll(async () => {
    const launching = launch();
    parts.defer(async () => (await launching).close());
    model = parts.use(await startModel(turns));
    rho = parts.use(await startRho());
    records = parts.use(await installRecords(rho));
    const served = parts.use(
      rho.begin(["console", "--json", "--no-open"], { env: { ...rho.env, ...model.anthropicEnv } }),
    );
    const address = await eventually(() => JSON.parse(served.seen.stdout));
    ({ origin, token } = address);
    tab = await openTab(await launching, origin);
    page = tab.page;
    main = page.getByRole("main");
    await page.clock.install();
    await page.goto(address.url);
    await shows(main, "What should happen");
  });
  afterEach(() => expect(tab.faults.splice(0)).toEqual([]));
  afterAll(() => parts.disposeAsync());

  test("a double click on Delete removes one record, however slow the hand or the save", async () => {
    await records.reset(..."abcdef");
    await open("screens/list", "[a,b,c,d,e,f]");
    await using _stopped = await stopClock();
    const [x, y] = await findCentre(button("Delete").first());
    await page.mouse.dblclick(x, y);
    await shows(main, "[b,c,d,e,f]");
    await isIdle();

    // The second click comes half a second after the rows have moved, which is long after the first.
    await pause();
    const save = records.hold();
    await page.mouse.click(x, y);
    await save.reached;
    await page.clock.runFor(3000);
    save.release();
    await shows(main, "[c,d,e,f]");
    await isIdle();
    await page.clock.runFor(500);
    await page.mouse.click(x + 3, y + 2);

    // The system counts it as a double click, though it is slower still.
    await pause();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await isIdle();
    expect(records.writes).toEqual(["remove", "remove"]);
  });

  test("a click that was aimed at a row doesn't hit the one that has taken its place", async () => {
    await records.reset(..."abcd");
    await open("screens/list", "[a,b,c,d]");
    await using _stopped = await stopClock();
    const atC = await findCentre(button("Delete").nth(2));
    await page.mouse.click(...(await findCentre(button("Delete").first())));
    await shows(main, "[b,c,d]");
    await isIdle();
    await page.mouse.click(...atC);
    await isIdle();
    expect(await records.stored()).toBe("[b,c,d]");
    await pause();
    await page.mouse.click(...atC);
    await shows(main, "[b,c]");
  });

  test("a key that is held or pressed twice acts once, on a button and in a form", async () => {
    await records.reset(..."abcd");
    await open("screens/list", "[a,b,c,d]");
    await using _stopped = await stopClock();
    await button("Delete").first().focus();
    await page.keyboard.down("Enter");
    await shows(main, "[b,c,d]");
    await isIdle();
    await pause();
    await page.keyboard.down("Enter"); // It is still down, so this is a repeat.
    await page.keyboard.up("Enter");
    await isIdle();
    await pause();
    await page.keyboard.press("Space");
    await shows(main, "[c,d]");
    await isIdle();
    await page.keyboard.press("Space");
    await field().fill("e");
    await page.keyboard.press("Enter");
    await shows(main, "[c,d,e]");
    await isIdle();
    await page.keyboard.press("Enter");
    await isIdle();
    expect(records.writes).toEqual(["remove", "remove", "put"]);
  });

  test("a double click on Disable disables, and one on a checkbox's label ticks it", async () => {
    await open("plugins/records", "Disable");
    {
      await using _stopped = await stopClock();
      const spot = await findCentre(button("Disable"));
      await page.mouse.click(...spot);
      await button("Enable").waitFor();
      await page.clock.runFor(400);
      await page.mouse.click(...spot);
      await pause();
      await button("Enable").click();
      await button("Disable").waitFor();
    }
    await open("audit", "Only failures");
    await page.mouse.dblclick(...(await findCentre(main.getByText("Only failures"))));
    expect(await main.getByLabel("Only failures").isChecked()).toBe(true);
  });

  test("text that was typed for one record is not saved into another, and is there again for its own", async () => {
    await records.reset("a", "b");
    await open("screens/list", "[a,b]");
    await click(button("Edit").first());
    await expectValue(field(), "a");
    await field().fill("for a");
    await click(button("Edit").last());
    await shows(main, "Editing 2", "Not saved", "for a");
    await expectValue(field(), "b");
    await click(button("Edit").first());
    await expectValue(field(), "for a");
    await click(button("Save"));
    await eventually(async () => expect(await records.stored()).toBe("[for a,b]"));
    await isIdle();
  });

  test("text that is typed during a save stays with its record", async () => {
    async function typeDuringSave(before, during) {
      const save = records.hold();
      await field().fill(before);
      await page.keyboard.press("Enter");
      await save.reached;
      await field().fill(during);
      save.release();
    }
    await records.reset("a", "", "");
    await open("screens/list", "[a,,]");
    await typeDuringSave("milk", "eggs");
    await shows(main, "[a,,,milk]");
    await isIdle();
    await page.keyboard.type("!");
    await page.reload();
    await expectValue(field(), "eggs!");
    await field().press("Enter");
    await shows(main, "[a,,,milk,eggs!]");
    await expectValue(field(), "");

    await open("screens/queue", "Next is 2");
    await typeDuringSave("two", "two and more");
    await shows(main, "Next is 3", "Not saved", "two and more");
    await expectValue(field(), "");
    await click(button("Discard"));
    expect(await main.innerText()).not.toContain("Not saved");
  });

  test("the chat's draft outlives a reload, and Stop hands back what the agent has not read", async () => {
    await open("chat", "What should happen");
    await box().fill("Half a\nthought");
    await page.reload();
    await expectValue(box(), "Half a\nthought");
    const reply = holdReply();
    await box().press("Enter");
    await reply.reached;
    await say("first");
    await shows(main, "Queued: first");
    await say("second", "Alt+Enter");
    await shows(main, "Queued: second");
    await box().fill("third");
    await page.reload();
    await shows(main, "Queued: first", "Queued: second");
    await page.mouse.dblclick(...(await findCentre(button("Stop"))));
    await shows(main, "Stopped.");
    await expectValue(box(), "first\n\nsecond\n\nthird");
    await page.reload();
    await shows(main, "Stopped.");
    await expectValue(box(), "first\n\nsecond\n\nthird");
    reply.give({ text: "Too late" });
    expect(model.requests).toHaveLength(1);
  });

  test("a run that fails while another page is open hands back its prompt and its queue", async () => {
    const reply = holdReply();
    await say("Do it");
    await reply.reached;
    await say("quickly");
    await shows(main, "Queued: quickly");
    await open("plugins", "records");
    reply.give({ error: { status: 400, message: "Not today" } });
    await open("chat", "Not today");
    await expectValue(box(), "Do it\n\nquickly");
  });

  const at = (name) => join(rho.root, name);
  const read = (name) => existsSync(at(name)) && readFileSync(at(name), "utf8");
  const write = (path, content) => ({ tool: "write", input: { path, content } });
  const dialog = () => page.getByRole("dialog");

  test("/undo is refused during a turn, shows the diff, restores only what it showed, and keeps a person's change", async () => {
    const odd = `${planted("name")}.txt`;
    writeFileSync(at("big.bin"), "");
    truncateSync(at("big.bin"), 257 * 2 ** 20);
    turns.push(
      { calls: [write(odd, `${planted("line")}\n`), write("a.txt", "agent\n"), write("b.txt", "agent\n")] },
      { calls: [{ tool: "bash", input: { command: "true" } }] },
    );
    const reply = holdReply();
    await say("Make files");
    await reply.reached;
    await shows(main, "Checkpoints can't fully cover big.bin");
    await say("/undo");
    await shows(main.getByRole("alert"), "The agent is still at work");
    const post = (body) =>
      page.request.post(`${origin}/api/undo`, { headers: { authorization: `Bearer ${token}` }, data: body });
    const refused = await post({ checkpoint: 1, digest: (await rho.planUndo()).digest });
    expect([refused.status(), (await refused.json()).error.code]).toEqual([409, "busy"]);
    expect((await post({ checkpoint: 1 })).status()).toBe(400);
    reply.give({ text: "Made them." });
    await button("Send").waitFor();

    writeFileSync(at("a.txt"), "mine\n");
    await say("/undo");
    await shows(
      dialog(),
      "Back to before checkpoint 1",
      "Make files",
      asDisplayed("name"),
      asDisplayed("line"),
      "is deleted",
    );
    await shows(dialog(), "a.txt You have changed it since.");
    expect(await page.locator("[data-planted]").count()).toBe(0);
    expect(await tab.findings()).toEqual([]);
    writeFileSync(at("b.txt"), "mine too\n");
    await click(button("Undo"));
    await shows(dialog(), "The files have changed since that diff was shown");
    expect(read(odd)).toBeTruthy();
    await click(button("Show the new diff"));
    await shows(dialog(), "b.txt You have changed it since.");
    await click(button("Undo"));
    await shows(main, "The files are back to before checkpoint 1. /undo 2 takes that back.");
    expect([odd, "a.txt", "b.txt"].map(read)).toEqual([false, "mine\n", "mine too\n"]);
  });

  test("the Checkpoints page overwrites one file when asked to, takes an undo back, and the audit log says so", async () => {
    await say("/checkpoints");
    await shows(main, "Checkpoint 1", "Undone", "undo of 1", asDisplayed("name"));
    expect(await tab.findings()).toEqual([]);
    await click(button("Go back to before 1…"));
    await shows(dialog(), "Nothing would be put back.");
    await click(page.getByLabel("Overwrite my own changes too"));
    await shows(dialog(), "with your own change to it", "mine too");
    await click(button("Put back only this…").first());
    await button("Put back all the files…").waitFor();
    await click(button("Undo and overwrite"));
    await shows(main, "Checkpoint 3");
    expect(["a.txt", "b.txt"].map(read)).toEqual([false, "mine too\n"]);
    await click(button("Go back to before 3…"));
    await shows(dialog(), "comes back");
    await click(button("Undo"));
    await shows(main, "Checkpoint 4");
    expect(read("a.txt")).toBe("mine\n");

    await open("audit", "Only failures");
    await main.getByLabel("Kind of event").selectOption("Checkpoints and undos");
    await shows(
      main,
      "Checkpoint 1 keeps the files as they were before this turn: Make files",
      "Checkpoints can't fully cover big.bin",
      "Put 1 file back to before checkpoint 1. Checkpoint 2 takes that back.",
    );
  });

  test("a plugin's page says why crashes left it in place, and offers the saved copy of storage that it can't read", async () => {
    const readsTexts = `if (input.bug) throw new Error("a bug");
      if (input.add) await call.storage.set("note", "a text");
      return (await call.storage.get("note")).toUpperCase();`;
    await rho.install("notes", readsTexts);
    await rho.call("notes", { add: true });
    for (let crash = 0; crash < 3; crash++) await rho.call("notes", { bug: true });
    const { kept } = (await rho.status()).plugins[0].probation;
    await open("plugins", kept);
    await open("plugins/notes", kept.replaceAll("`", ""));

    await rho.install("notes", 'await call.storage.set("note", { text: 1 });', { version: "2.0.0" });
    await rho.call("notes");
    await rho.rollback();
    await rho.call("notes");
    await click(button("Put back the saved copy…"));
    await shows(dialog(), "The storage of notes goes back too.");
    await click(button("Roll back"));
    await eventually(async () => expect(await rho.call("notes")).toEqual({ ok: true, output: "A TEXT" }));
  });

  test("a project that starts empty says where its state may be, until that is dismissed", async () => {
    using other = project({ "rho.lock": "{}" });
    await using served = other.begin(["console", "--json", "--no-open"]);
    const address = await eventually(() => JSON.parse(served.seen.stdout));
    const { page: first } = await openTab(page.context().browser(), address.origin);
    await first.goto(address.url);
    await shows(first.getByRole("main"), "starts empty", "rho adopt");
    await first.getByRole("button", { name: "Dismiss" }).click();
    expect(await first.getByRole("main").innerText()).not.toContain("starts empty");
  });
});
