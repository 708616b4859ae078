import { expect, test } from "vitest";
import { type Decision, Offers } from "../../app/chat/offers.ts";
import { ChatSession } from "../../app/chat/session.ts";
import { openService } from "../../app/wiring/open.ts";
import { eventually, plugin, project } from "../support/rho.ts";

const FILES = { ".rho/commands/review.md": "Review $ARGUMENTS", ".rho/commands/approve.md": "Never mind" };

/** A headless chat. Its model waits in each request until the test replies, and its reviewer until the test decides. */
async function startChat(frontEnd = {}) {
  const at = project(FILES);
  const [requests, questions, errors, inputs] = [[], [], [], []];
  const script = () => new Promise((reply) => requests.push(reply));
  const service = await openService({ cwd: at.root, home: at.home, agent: true, script });
  service.events.on("agent.start", ({ prompt }) => void inputs.push(prompt));
  service.events.on("agent.input", ({ text }) => void inputs.push(text));
  const ask = (review, withdrawn) =>
    new Promise<Decision | undefined>((decide) => {
      questions.push({ digest: review.digest, decide, withdrawn });
      withdrawn.addEventListener("abort", () => decide(undefined));
    });
  const offers = new Offers(service, { place: "a test", ask }, (error) => errors.push(error.code));
  const chat = new ChatSession(service, { offers, ...frontEnd });
  const nth = (list) => (index) => eventually(() => list[index] ?? Promise.reject(new Error(`No number ${index}`)));
  return {
    chat,
    service,
    inputs,
    questions,
    errors,
    request: nth(requests),
    question: nth(questions),
    prompt: (line) => chat.prompt(chat.commands.parsePrompt(line)),
    steer: (line) => chat.steer(chat.commands.parsePrompt(line)),
    async propose(version) {
      at.save("greet.ts", plugin("greet", "return 1;", { version }));
      return (await service.proposals.propose()).proposal.digest;
    },
    async [Symbol.asyncDispose]() {
      for (const reply of requests) reply({ text: "Too late." });
      await chat[Symbol.asyncDispose]();
      await service.close();
      at[Symbol.dispose]();
    },
  };
}

const LOOK = { calls: [{ tool: "plugin_list", input: {} }] };
const named = (...names) => names.map((name) => ({ name, description: name }));

test("a name goes to the front end, then the project, then a screen, and a mistyped one is no prompt", async () => {
  await using rho = await startChat({ builtIn: () => named("approve"), screens: () => named("review", "board") });
  const { commands } = rho.chat;
  expect(commands.parse("/approve  --yes")).toEqual({ kind: "command", name: "approve", rest: "--yes" });
  expect(commands.parse("/review src")).toEqual({ kind: "prompt", typed: "/review src", text: "Review src" });
  expect(commands.parse("/board")).toMatchObject({ kind: "screen" });
  expect(commands.parse("/then /review src")).toMatchObject({ text: "Review src", isFollowUp: true });
  expect(commands.parse("/usr/bin is slow")).toMatchObject({ kind: "prompt", text: "/usr/bin is slow" });
  expect(() => commands.parse("/reveiw src")).toThrow("There is no command /reveiw.");
  for (const line of ["/then", "/then /reveiw", "/then /approve", "/approve"])
    expect(() => commands.parsePrompt(line)).toThrow(expect.objectContaining({ code: "usage" }));
});

test("a queued line stays until the model reads that very line, and a project's prompt is expanded for it", async () => {
  await using rho = await startChat();
  expect(rho.steer("too early")).toBe(false);
  const turn = rho.prompt("begin");
  const first = await rho.request(0);
  for (const line of ["/then test", "write a test first", "/review src"]) expect(rho.steer(line)).toBe(true);
  first(LOOK);
  const second = await rho.request(1);
  expect(rho.inputs).toEqual(["begin", "write a test first", "Review src"]);
  expect(rho.chat.queued).toEqual(["test"]);
  rho.steer("/review docs");
  rho.chat.stop();
  second({ text: "Too late." });
  expect(await turn).toMatchObject({ wasStopped: true, refused: undefined, unread: ["test", "/review docs"] });
  expect([rho.chat.work, rho.chat.queued, rho.chat.failure.code]).toEqual([undefined, [], "cancelled"]);
});

test("a line that comes too late to be read is the next prompt", async () => {
  await using rho = await startChat();
  const late = rho.service.events.on("agent.end", () => {
    late[Symbol.dispose]();
    rho.steer("one more thing");
  });
  const turn = rho.prompt("begin");
  (await rho.request(0))({ text: "First." });
  (await rho.request(1))({ text: "Second." });
  expect(await turn).toMatchObject({ result: { ok: true, output: "Second." }, unread: [] });
  expect(rho.inputs).toEqual(["begin", "one more thing"]);
});

test("a prompt that came to nothing is handed back as it was typed, without secrets", async () => {
  await using rho = await startChat();
  rho.service.secrets.hide("token", "s3cret-value-of-some-length");
  const turn = rho.prompt("/review src");
  rho.steer("use s3cret-value-of-some-length");
  rho.chat.stop();
  expect(await turn).toMatchObject({
    refused: "/review src",
    unread: [expect.stringMatching(/^use rho-secret-token/)],
  });
});

test("one thing runs at a time, and a refusal leaves the running turn as it is", async () => {
  await using rho = await startChat();
  const { chat } = rho;
  const undo = () => chat.whileUndoing(async () => undefined);
  const others = [
    () => rho.prompt("again"),
    () => chat.compact(),
    () => chat.useModel("x"),
    () => chat.openSession(),
    undo,
  ];
  const expectBusy = (words) => {
    for (const other of others)
      expect(other).toThrow(expect.objectContaining({ code: "busy", message: expect.stringContaining(words) }));
  };
  const turn = rho.prompt("begin");
  expectBusy("The agent is still at work");
  expect(rho.steer(" ")).toBe(true);
  (await rho.request(0))({ text: "Done." });
  await turn;
  await chat.whileUndoing(async () => expectBusy("An undo"));
  const id = chat.sessionId;
  expect([await chat.openSession(undefined), chat.sessionId]).toEqual([[], null]);
  expect(await chat.openSession(id)).toMatchObject([{ text: "begin" }, { text: "Done." }]);
});

test("a proposal is offered after a turn and while the agent waits for it, and each only once", async () => {
  await using rho = await startChat();
  await rho.propose("1.0.0");
  const first = rho.prompt("begin");
  const reply = await rho.request(0);
  expect(rho.questions).toEqual([]);
  reply({ text: "Done." });
  (await rho.question(0)).decide(undefined);
  await first;
  const second = rho.prompt("go on");
  (await rho.request(1))({ text: "Done." });
  await second;
  expect(rho.questions).toHaveLength(1);

  await rho.propose("1.1.0");
  const third = rho.prompt("wait");
  (await rho.request(2))({ calls: [{ tool: "plugin_wait", input: {} }] });
  (await rho.question(1)).decide({ approve: true });
  (await rho.request(3))({ text: "Approved." });
  await third;
  expect(rho.service.generations.list().generations.at(-1).reason).toContain("a test");
});

test("offered at once, a question is withdrawn with its proposal, and put again if the decision fails", async () => {
  await using rho = await startChat({ offersAtOnce: true });
  await rho.propose("1.0.0");
  const outdated = await rho.question(0);
  const digest = await rho.propose("1.1.0");
  expect([(await rho.question(1)).digest, outdated.withdrawn.aborted]).toEqual([digest, true]);
  rho.questions[1].decide({ approve: false, reason: "x".repeat(100_000) });
  (await rho.question(2)).decide({ approve: false, reason: "No." });
  await eventually(() => expect(rho.service.generations.status().proposal).toBeFalsy());
  expect([rho.errors.length, rho.questions.length]).toEqual([1, 3]);
});
