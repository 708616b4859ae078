// One person's visit to the console, in a real Chromium. Each test carries on from the one before it.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Locator, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { BROWSER, launch, openTab, shows } from "../support/browser.ts";
import { startModel } from "../support/model.ts";
import { eventually, plugin, startRho } from "../support/rho.ts";
import { asDisplayed, BOARD, people, planted } from "./browser-plugins.ts";

const isSkipped = !BROWSER && !process.env.TEST_NEEDS_BROWSER;

if (isSkipped) {
  process.stderr.write(
    "\nSKIPPED: the console's browser tests (review, revert, rollback, chat, screens, accessibility), as there is no " +
      "Chromium.\nPut chromium or google-chrome on PATH, or set TEST_BROWSER to one.\n\n",
  );
}

describe.skipIf(isSkipped)("the console, in Chromium", () => {
  const parts = new AsyncDisposableStack();
  const turns = [];
  let rho: Awaited<ReturnType<typeof startRho>>;
  let model: Awaited<ReturnType<typeof startModel>>;
  let served: ReturnType<typeof rho.begin>;
  let address: { url: string; origin: string; token: string };
  let tab: Awaited<ReturnType<typeof openTab>>;
  let page: Page;
  let main: Locator;

  const button = (name) => page.getByRole("button", { name, exact: typeof name === "string" });
  const go = (name) => page.getByRole("navigation").getByRole("link", { name }).click();
  const versions = async () => (await rho.status()).plugins.map(({ name, version }) => `${name} ${version}`);
  const say = async (text) => {
    await page.getByLabel("Message").fill(text);
    await page.keyboard.press("Enter");
  };

  /** Checks that the page shows the markup planted under these labels as escaped text, and that it is accessible. */
  async function expectSafePage(...labels) {
    await shows(main, ...labels.map(asDisplayed));
    await page.locator(".loading, .markdown[aria-busy=true]").first().waitFor({ state: "detached" });
    expect(await page.locator("[data-planted], body script, main img[src=x]").count()).toBe(0);
    expect((await page.locator("body").textContent()) + (await page.title())).not.toMatch(/[\u202e\u200b]/);
    expect(await tab.findings()).toEqual([]);
  }

  beforeAll(async () => {
    if (!BROWSER) throw new Error("TEST_NEEDS_BROWSER is set, and there is no Chromium on PATH or in TEST_BROWSER.");
    const launching = launch();
    parts.defer(async () => (await launching).close());
    model = parts.use(await startModel(turns));
    rho = parts.use(await startRho({ "notes.txt": "one\ntwo\n" }));
    // These scripts replace the desktop's opener, which would start a browser of its own.
    for (const name of ["xdg-open", "open"])
      writeFileSync(join(rho.base, name), `#!/bin/sh\necho "$1" > "$HOME/opened"`, { mode: 0o755 });
    const env = { ...rho.env, ...model.anthropicEnv, PATH: `${rho.base}:${rho.env.PATH}` };
    served = parts.use(rho.begin(["console", "--json"], { env }));
    address = await eventually(() => JSON.parse(served.seen.stdout));
    tab = await openTab(await launching, address.origin);
    page = tab.page;
    main = page.getByRole("main");
  });
  afterEach(() => expect(tab.faults.splice(0)).toEqual([]));
  afterAll(() => parts.disposeAsync());

  test("a wrong token or a used ticket is explained, and a right one leaves the address for this tab alone", async () => {
    await page.goto(`${address.origin}/#token=wrong`);
    await shows(main, "doesn't have the right token", "rho console");
    await expectSafePage();
    const ticketUrl = await eventually(
      () => /^http.*#ticket=.+(?=\n)/.exec(readFileSync(join(rho.base, "opened"), "utf8"))[0],
    );
    await page.goto(ticketUrl);
    await shows(main, "What should happen in project?");
    await page.evaluate(() => sessionStorage.clear());
    await page.goto(ticketUrl);
    await shows(main, "doesn't have the right token");
    await page.goto(address.url);
    await shows(main, "What should happen in project?");
    expect(page.url()).toBe(`${address.origin}/#/chat`);
    expect(await page.context().cookies()).toEqual([]);
    expect(await page.evaluate(() => localStorage.length)).toBe(0);
    // A reload keeps the token, and a stream that breaks is opened again.
    await page.route("**/api/events", (request) => request.abort());
    await page.reload();
    await shows(main, "rho doesn't answer");
    await page.unroute("**/api/events");
    await go("Plugins");
    await shows(main, "No plugin is active");
    // Out of sight, a tab gives up its stream if another holds the lock, and catches up when it is seen again.
    const setHidden = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);
    await page.addInitScript(() => void navigator.locks.request("/api/events", () => new Promise(() => undefined)));
    await page.reload();
    await shows(main, "No plugin is active");
    await Promise.all([
      page.waitForEvent("requestfailed", (one) => one.url().endsWith("/api/events")),
      setHidden(true),
    ]);
    await Promise.all([page.waitForResponse("**/api/events"), setHidden(false)]);
  });

  test("a proposal is noticed from another page, and approved one plugin at a time", async () => {
    rho.save("people.ts", people("1.0.0"));
    rho.save("board.ts", BOARD);
    expect((await rho.propose()).problems).toEqual([]);
    await shows(page.getByRole("log"), "A proposal waits", "board, people");
    await page.getByRole("link", { name: "Review it" }).click();
    await shows(main, "Proposal for generation 1", "has never run");
    expect(await main.innerText()).not.toContain("Purpose");
    await expectSafePage();
    for (const name of ["board", "people"]) await main.getByRole("heading", { name }).click();
    await shows(main, "A screen", "4 pass", "it has never run for real");
    for (const source of await main.getByText("Source", { exact: true }).all()) await source.click();
    await expectSafePage("board", "screen", "hint", "purpose", "tool 1.0.0", "field 1.0.0", "comment 1.0.0");
    await button("Reject board…").click();
    await page.getByRole("dialog", { name: "Reject board" }).getByRole("button", { name: "Reject" }).click();
    await shows(main, "It changes 1 plugin", "board as it is in the folder was rejected");
    await button("Propose again").click();
    await button("Show the new proposal").click();
    await main.getByRole("heading", { name: "people" }).click();
    await button("Approve only people").click();
    await shows(main, "Proposal for generation 2");
    expect(await versions()).toEqual(["people 1.0.0"]);
    await button("Approve").click();
    await shows(main, "Nothing waits for review");
    expect(await versions()).toEqual(["board 1.0.0", "people 1.0.0"]);
  });

  test("a review shows what changes, and a click that was on its way approves nothing else", async () => {
    await rho.call("person", { name: planted("input") });
    await go("Plugins");
    rho.save("people.ts", people("1.1.0"));
    rho.save("broken.ts", `throw new Error(${JSON.stringify(planted("problem"))});\n${plugin("broken", "return 1;")}`);
    await rho.propose({ note: planted("note") });
    await go("Review");
    await shows(main, "1.0.0 → 1.1.0", "Risky", "Given up", "<b data-planted>/**", "0 of 1 past call", "email is gone");
    await eventually(async () =>
      expect(await main.innerText()).toMatch(/1 problem in the plugins folder.*Permissions.*Replayed at \d/s),
    );
    await main.getByText("Source", { exact: true }).click();
    await expectSafePage(
      "purpose",
      "tool 1.0.0",
      "tool 1.1.0",
      "field 1.1.0",
      "input",
      "comment 1.1.0",
      "note",
      "problem",
    );
    rmSync(join(rho.plugins, "broken.ts"));
    const added = page.locator(".file .line.added", { hasText: "boom" });
    expect(await added.locator(".line-number").allInnerTexts()).toEqual(["", "13"]);
    await added.locator(".hljs-keyword").first().waitFor();
    expect(await added.locator(".hljs-keyword").allInnerTexts()).toEqual(["if", "throw", "new"]);

    await rho.call("person", { name: `${"x".repeat(3000)} the end` }); // In another process.
    await shows(main, "Newer calls have made the replay worse", "0 of 2 past calls");
    expect(await button("Approve").isDisabled()).toBe(true);
    await button("Show the new replay").click();
    for (const more of await button(/^Show 1 other call/).all()) await more.click();
    await button("Show the whole input").click();
    await shows(main, "x the end");

    await page.route(
      "**/api/approve",
      async (request) => {
        rho.save("people.ts", people("1.2.0"));
        await rho.propose();
        await request.continue();
      },
      { times: 1 },
    );
    await button("Approve").click();
    await shows(main, "The proposal changed while you were reading", "1.0.0 → 1.1.0");
    expect(await button("Approve").isDisabled()).toBe(true);
    expect(await versions()).toContain("people 1.0.0");
    await button("Show the new proposal").click();
    await shows(main, "1.0.0 → 1.2.0");
  });

  test("it is rejected with a reason by keyboard, proposed again, and approved", async () => {
    await button("Reject…").click({ trial: true });
    await button("Reject…").press("Enter");
    await page.keyboard.insertText(planted("reason"));
    await expectSafePage();
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await button("Read the plugins folder").click();
    await shows(main, "was rejected", asDisplayed("reason"));
    await button("Propose again").click();
    await button("Approve").click();
    await shows(main, "Nothing waits for review");
    expect(await versions()).toContain("people 1.2.0");
  });

  test("a tool is called from its form, and its revert is seen as it happens", async () => {
    await go("Plugins");
    await shows(main, "Probation");
    await expectSafePage();
    await main.getByRole("link", { name: /people/ }).click();
    await main.getByLabel("Name").fill("bo");
    await button("Call person").click();
    await shows(page.getByLabel("Result of person"), '"name": "bo"');
    for (let crash = 0; crash < 3; crash++) await rho.call("person", { name: "boom" });
    await shows(page.getByRole("log"), "A plugin was reverted in generation 4", "people 1.2.0");
    await shows(main, "Last crash", ".rho/plugins/people.ts:13", 'if (name === "boom") throw', "Median latency");
    await main.getByText("Numbers").first().click();
    expect(await main.getByRole("row").last().getByRole("cell").last().innerText()).not.toBe("0");
    await expectSafePage("purpose", "crash", "log", "tool 1.0.0", "field 1.0.0");
    await page.getByRole("link", { name: "See what changed" }).click();
    await shows(main, "Generation 4", "1.2.0 → 1.0.0");
    await expectSafePage("comment 1.2.0");
  });

  test("the chat shows replies, diffs, views and sub-agents, and its question is answered from another page", async () => {
    const [reached, held] = [Promise.withResolvers(), Promise.withResolvers()];
    turns.push(
      { calls: [{ tool: "read", input: { path: "notes.txt" } }] },
      {
        text: `A **plan** ${planted("reply")}\n\n\`\`\`ts\nconst a = 1;\n\`\`\``,
        calls: [
          { tool: "write", input: { path: "notes.txt", content: `one\n${planted("written")}\n` } },
          { tool: "card", input: { text: planted("view") } },
          { tool: "task", input: { prompt: "Look around", description: planted("task") } },
        ],
      },
      { text: "The sub-agent's report" },
      () => {
        reached.resolve();
        return held.promise;
      },
      { calls: [{ tool: "pin", input: { text: "" } }] },
      { text: "All done." },
    );
    await go("Chat");
    await say("Tidy the notes");
    await reached.promise;
    await say(`And be brief ${address.token}`);
    await shows(page.getByRole("log"), "The agent reads this after its current step", "rho-secret-console-token");
    await main.locator("summary", { hasText: "sub-agent" }).click();
    await shows(main.locator(".lane"), "The sub-agent's report");
    await shows(main.locator(".line.removed"), "two");
    expect(await main.locator(".markdown strong").innerText()).toBe("plan");
    await expectSafePage("reply", "written", "view", "task");

    await go("Audit");
    // The revert took a gate away, so this call asks.
    held.resolve({ calls: [{ tool: "pin", input: { text: planted("question") } }] });
    await shows(main.getByRole("alert"), "A call waits for your answer", "gate");
    await expectSafePage();
    await button("No").click();
    await go("Chat");
    await button("Yes").click();
    await shows(main, "A person refused this call of pin", asDisplayed("refusal"), "And be brief", "All done.");
    expect(JSON.stringify(model.requests.at(-1).body)).toContain("And be brief");
    expect(readFileSync(join(rho.root, "notes.txt"), "utf8")).toContain("written");
  });

  test("another model is picked, a run is stopped, and an earlier session is opened", async () => {
    const [reached, held] = [Promise.withResolvers(), Promise.withResolvers()];
    turns.push(({ model: name }) => {
      reached.resolve(name);
      return held.promise;
    });
    await button("New").click();
    await shows(main, "What should happen");
    const haiku = await page.getByRole("option", { name: /haiku/ }).first().textContent();
    await page.getByLabel("Model").selectOption(haiku);
    await shows(main, `The model is now ${haiku}`);
    await say("Think for long");
    expect(`anthropic/${await reached.promise}`).toBe(haiku);
    await button("Stop").click();
    await shows(main, "Stopped.");
    held.resolve({ text: "Too late" });
    await button("Sessions").click();
    await shows(page.getByRole("dialog"), "Think for long", "Tidy the notes");
    await expectSafePage();
    await button(/Tidy the notes/).click();
    await shows(main, "All done.");
    turns.push({ text: "A summary." });
    await say("/compact");
    await shows(main, "Compacted the conversation");
  });

  test("a rollback shows what is regained first, and safe mode is said on every page", async () => {
    await go("Generations");
    await shows(main, "Reverted: people 1.2.0", "Approved by a person in the console");
    await expectSafePage();
    await button("Roll back to 3…").click();
    await shows(
      page.getByRole("dialog"),
      "1.0.0 → 1.2.0",
      "1.2.0 was reverted for crashing",
      "It may again",
      "example.com",
      "Risky",
    );
    await expectSafePage();
    expect(await versions()).toContain("people 1.0.0");
    await button("Roll back").click();
    await shows(main, "Generation 5");
    expect(await versions()).toContain("people 1.2.0");

    await button("Safe mode…").click();
    await button("Turn it on").click();
    await go("Board");
    await shows(main, "Safe mode is on", "This screen can't be opened just now");
    await button("Turn safe mode off").click();
  });

  test("a screen is drawn, and its forms and buttons call its tools", async () => {
    await button(/^Pin/).click();
    await shows(main.getByRole("alert"), asDisplayed("refusal"));
    await main.getByLabel("Text").fill(planted("cell"));
    await main.getByLabel("Size").fill("large");
    await button(/^Pin/).click();
    await shows(main, "Give a number");
    await main.getByLabel("Size").fill("2");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("log"), asDisplayed("result"));
    await shows(main, "1 cards", "<script data-planted>", "- - deep", "\\u200b", "(javascript:alert(1))");
    expect(await main.getByLabel("Text").inputValue()).toBe("");
    await expectSafePage(
      ..."title,screen,text,markdown,figure,figure note,chart,series,table,column,cell,button,form,hint,choice,submit".split(
        ",",
      ),
    );
    const links = await page.locator(".markdown a").evaluateAll((all) => all.map(({ href }) => href));
    expect(links).toEqual(["https://example.com/a", "https://example.com/a.png"]);

    await button(/^Drop/).click();
    await shows(page.getByRole("dialog"), asDisplayed("confirm"));
    await page.keyboard.press("Escape");
    expect(JSON.stringify(await rho.call("board", {}))).toContain("1 cards");
    await button(/^Drop/).click();
    await page.getByRole("dialog").getByRole("button", { name: /^Drop/ }).click();
    await shows(main, "0 cards");
    await button("Further").click();
    await shows(main, "The back of further");
    await button("Back").click();
    await shows(main, "0 cards");

    await go("Card");
    await main.getByLabel("Text").fill("Ace");
    await button("Show").click();
    await shows(main, "The back of Ace");
    // Markdown that would hold the parser for minutes stays as it was written, and what follows it is parsed.
    await main.getByLabel("Text").fill("stars");
    await button("Show").click();
    await shows(main.locator(".markdown strong"), "After");
    await shows(main, "**Before**");

    // Inside another page too, a screen is run again after its buttons.
    await main.getByRole("link", { name: "board" }).click();
    await main.locator("summary", { hasText: /^board/ }).click();
    await button("Call board").click();
    const result = page.getByLabel("Result of board");
    await result.getByLabel("Text").fill("inline");
    await page.keyboard.press("Enter");
    await shows(result, "1 cards");
  });

  test("spending is plotted, and the audit log is filtered, live and verified", async () => {
    await go("Spending");
    await shows(main, "of $25.00", "Daily budget", "anthropic/claude-sonnet");
    expect(await page.locator(".plot rect").count()).toBeGreaterThan(0);
    await expectSafePage();

    await go("Audit");
    await main.getByLabel("A tool's exact name").fill("pin");
    await main.getByLabel("Kind of event").selectOption("Tool calls");
    await main.getByLabel("Only failures").check();
    const types = () => page.locator(".event-type").allInnerTexts();
    const lists = (ends) =>
      eventually(async () => expect(await types()).toEqual([...Array(ends).fill("tool.end"), "tool.refused"]));
    await lists(2);
    await rho.call("pin", { text: "" });
    await lists(3);
    const closed = page.waitForEvent("requestfailed", (one) => one.url().includes("/audit/events"));
    await Promise.all([closed, button("Pause").click()]);
    await rho.call("pin", { text: "" });
    await lists(3);
    await button("Resume").click();
    await lists(4);
    await button("Verify").click();
    await shows(main, "The log is whole", asDisplayed("refusal"));
  });

  test("a phone reaches the theme and a plugin's switch, and a console that has stopped is said to be gone", async () => {
    await page.setViewportSize({ width: 360, height: 700 });
    await button("Menu").click();
    await button("Use the light theme").click(); // The system's theme is dark.
    expect(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme)).toBe("light");
    await button("Use the system theme").click();
    await go("Plugins");
    await main.getByRole("link", { name: /board/ }).click();
    await button("Disable").click();
    await shows(page.getByRole("log"), "board is paused");
    await button("Enable").click();
    await shows(main, "Disable");
    await button("Menu").click();
    await go("Review");
    await shows(main, "Nothing waits for review");
    served.child.kill("SIGTERM");
    await shows(main.getByRole("alert"), "Disconnected from rho");
    await expectSafePage();
  });
});
