import { execFileSync } from "node:child_process";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PDF_LIMITS, readPdf } from "../../agent/attachments/pdf.ts";
import { builtFile } from "../../base/installation.ts";
import { validate } from "../../base/validate.ts";
import { piRuntime } from "../../capabilities/pi-runtime/pi-runtime.ts";
import { Kernel } from "../../kernel/kernel.ts";
import { hello, memoryStore, refusal } from "../models/support.ts";
import { openApp } from "../support/app.ts";
import { ManualClock } from "../support/clock.ts";
import { JAPANESE, NEEDS_PASSWORD, PNG, pagesOf, pdf } from "./files.ts";
import { keysOf, startWorld } from "./support.ts";

const REPORT = Buffer.concat([pdf(["Revenue rose", ""]), Buffer.alloc(2000)]); // Some programs pad a file.
const [report64, png64] = [REPORT, PNG].map((bytes) => bytes.toString("base64"));
const LOCAL = '[[model]]\nid = "plain"\nbase_url = "http://127.0.0.1:1/v1"\n';
const problems = (world) => world.heard("attachment.problem").map(({ message }) => message);

test("a PDF goes in each provider's own format, and as text to any other model, also after resuming", async () => {
  const chat = '[[model]]\nid = "chat"\nbase_url = "http://127.0.0.1:1/v1"\npdfs = true\npictures = true\n';
  await using world = await startWorld({ files: { "report.png": REPORT }, home: { "models.toml": LOCAL + chat } });
  const first = await world.open({ model: "sonnet" });
  const attachments = [{ data: PNG, name: "dot.pdf" }, { path: "report.png" }]; // Neither is what its name says.
  expect(await first.prompt("Read these", { attachments })).toEqual({ ok: true, output: "Hi." });
  expect(world.requests[0].body.messages[0].content).toEqual([
    { type: "text", text: "Read these" },
    { type: "text", text: '[Attached: "dot.pdf"]' },
    { type: "image", source: { type: "base64", media_type: "image/png", data: png64 } },
    { type: "text", text: '[Attached: "report.png"]' },
    {
      type: "document",
      source: { type: "base64", media_type: "application/pdf", data: report64 },
      cache_control: { type: "ephemeral" },
    },
  ]);
  await first.close();

  const credentials = memoryStore(keysOf("openai", "google"));
  await using app = await openApp({ cwd: world.root, home: world.home, agent: true, continue: true, credentials });
  const told = [];
  app.parts.ctx.on("attachment.problem", ({ message }) => told.push(message));
  async function sentTo(model) {
    await app.agent.useModel(model);
    expect(await app.agent.prompt("Again")).toMatchObject({ ok: true });
    return world.requests.at(-1).body;
  }
  const file = { filename: "report.png.pdf", file_data: `data:application/pdf;base64,${report64}` };
  expect((await sentTo("openai")).input[1].content).toContainEqual({ type: "input_file", ...file });
  expect((await sentTo("chat")).messages[1].content).toContainEqual({ type: "file", file });
  expect((await sentTo("google")).contents[0].parts).toContainEqual({
    inlineData: { mimeType: "application/pdf", data: report64 },
  });
  expect(world.sent()).not.toContain("Revenue rose");
  expect(told).toEqual([]);

  await sentTo("plain");
  await sentTo("plain");
  expect(world.sent()).toMatch(/takes no pictures.*no text can be taken from page 2.*Page 1 ---\\nRevenue rose/);
  expect(world.sent()).not.toContain(report64);
  expect(told).toEqual([
    '"dot.pdf" is not sent: plain takes no pictures. If it does, set pictures = true in models.toml.',
    '"report.png" is sent as text only: no text can be taken from page 2, which may be scanned.',
  ]);
  expect((await app.agent.readSession()).past[0].text).toBe(
    'Read these\n[Attached: "dot.pdf"]\n[Attached: "report.png"]',
  );
  expect(world.audit()).not.toContain(report64);
});

test("a reference is resolved once for each model call, and its bytes are kept nowhere", async () => {
  await using world = await startWorld();
  const asked = [];
  function resolveAttachment(ref, { sessionId }) {
    asked.push([ref, sessionId]);
    if (ref === "gone") throw new Error("files.internal said 404");
    return { doc: REPORT, dot: PNG, odd: "text" }[ref];
  }
  const rho = await world.open({ model: "sonnet", resolveAttachment });
  const attachments = ["doc", "doc", "dot", "gone", "odd"].map((ref) => ({ ref, name: ref }));
  expect(await rho.prompt("Look", { attachments })).toMatchObject({ ok: true });
  await rho.close();
  const [{ id }] = world.heard("agent.session");
  expect(asked).toEqual(["doc", "dot", "gone", "odd"].map((ref) => [ref, id]));
  expect(problems(world)).toEqual([
    '"gone" is not sent: it could not be loaded. files.internal said 404.',
    '"odd" is not sent: it could not be loaded. resolveAttachment must give a Uint8Array.',
  ]);

  const resumed = await world.open({ model: "sonnet", resolveAttachment, resume: id });
  await resumed.prompt("And now?");
  await resumed.close();
  expect(asked).toHaveLength(8);
  expect(world.sent().split(report64)).toHaveLength(3);
  expect(world.sent()).toContain(png64);
  expect(world.sent()).toContain("was attached, but is not sent: it could not be loaded.]");
  expect(world.sent()).not.toContain("files.internal");
  for (const kept of [world.sessions(), world.audit()]) {
    expect(kept).toContain('"ref":"doc"');
    for (const content of [report64.slice(0, 40), png64.slice(0, 40), "Revenue"]) expect(kept).not.toContain(content);
  }

  const stop = new AbortController();
  const hanging = await world.open({
    model: "sonnet",
    resume: id,
    resolveAttachment: () => new Promise(() => stop.abort()),
  });
  expect(await hanging.prompt("More", { signal: stop.signal })).toMatchObject({ error: { code: "cancelled" } });
  expect(world.requests).toHaveLength(2);
});

test("what can't be sent is mentioned to the model and the person, and the run goes on", async () => {
  const files = {
    "locked.pdf": NEEDS_PASSWORD,
    "torn.pdf": REPORT.subarray(0, 60),
    "long.pdf": pagesOf(101),
    "key.pdf": pdf(["The key is sk-ant-key-of-the-test"]),
    "huge.pdf": REPORT,
    "big.png": Buffer.concat([PNG, Buffer.alloc(3.75 * 2 ** 20)]),
    "torn.png": PNG.subarray(0, 40),
    "notes.txt": "Hello",
    empty: "",
  };
  await using world = await startWorld({ files });
  truncateSync(join(world.root, "huge.pdf"), 2 ** 33);
  execFileSync("mkfifo", [join(world.root, "pipe")]);
  const names = [...Object.keys(files), "pipe", "missing.png", "."];
  const env = { ...world.env, ...world.hosts.env, ANTHROPIC_API_KEY: "sk-ant-key-of-the-test" };
  const { status, stdout, stderr } = await world.begin(["Read them", ...names.flatMap((name) => ["--attach", name])], {
    env,
  }).done;
  expect([status, stdout.trim()]).toEqual([0, "Hi."]);
  const mentions = world.requests[0].body.messages[0].content.slice(1).map(({ text }) => text);
  const reasons = [
    "needs a password",
    "it is a damaged PDF",
    "it has 101 pages, and the limit is 100",
    "it holds one of your secrets",
    "and the limit is 20",
    "and the limit is 3.75 MB",
    "it is a damaged picture",
    "it is not a PNG, JPEG, GIF, WebP or PDF",
    "it is empty",
    "it is not a regular file",
    "no such file or directory",
    "it is a folder",
  ];
  expect(mentions).toEqual(reasons.map((reason) => expect.stringContaining(reason)));
  for (const reason of reasons) expect(stderr).toContain(reason);
  for (const kept of [world.sent(), world.sessions()]) expect(kept).not.toMatch(/sk-ant-key|JVBER/);
});

test("pages count against the request's limit, the budget and the context", async () => {
  const small =
    '[[model]]\nid = "small"\nbase_url = "http://127.0.0.1:1/v1"\ncontext_window = 40000\npictures = true\n';
  // With no count from the provider, only rho's estimate can set off a compaction.
  const answer = (request) => ({ events: hello(request).events.map(({ usage: _, ...event }) => event) });
  await using world = await startWorld({ answer, home: { "models.toml": small } });
  const sixty = { data: pagesOf(60), name: "sixty" };
  const poor = await world.open({ model: "sonnet", budgetTokens: 100_000 });
  expect(await poor.prompt("Read", { attachments: [sixty] })).toMatchObject({ error: { code: "budget_exceeded" } });
  expect(await poor.prompt("Never mind")).toMatchObject({ ok: true });

  const rho = await world.open({ model: "sonnet" });
  await rho.prompt("Read", { attachments: [sixty, { ...sixty, name: "again" }, { data: pagesOf(40), name: "forty" }] });
  expect(world.sent().split('"document"')).toHaveLength(3);
  await rho.prompt("And this", { attachments: [{ ...sixty, name: "newest" }] });
  expect(
    problems(world).map((message) => /^"(\w+)" is not sent: a request holds 100 pages/.exec(message)?.[1]),
  ).toEqual(["again", "sixty"]);

  const tight = await world.open({ model: "small", resolveAttachment: () => PNG });
  const refs = (...names) => ({ attachments: names.map((name) => ({ ref: name, name })) });
  await tight.prompt("Four pictures", refs("first", "b", "c", "d"));
  await tight.prompt("Three more", refs("e", "f", "g"));
  expect(world.heard("agent.compacted")).toHaveLength(1);
  expect(JSON.stringify(world.requests.at(-2).body)).toContain('[Attached: \\"first\\"]');
  expect(world.sent().split(png64)).toHaveLength(4);
});

test("a file that the provider refuses doesn't spoil later prompts, and wrong options are refused", async () => {
  const answer = (request) =>
    JSON.stringify(request.body).includes(png64)
      ? { status: 400, body: { error: { message: "Bad image" } } }
      : hello(request);
  await using world = await startWorld({ answer });
  const rho = await world.open({ model: "sonnet" });
  expect(await rho.prompt("Look", { attachments: [{ data: PNG }] })).toMatchObject({
    error: refusal("model_error", "Bad image"),
  });
  expect(await rho.prompt("Go on")).toMatchObject({ ok: true });
  for (const options of [
    { attachment: [] },
    { attachments: ["a.png"] },
    { attachments: [{}] },
    { attachments: [{ path: "a", ref: "b" }] },
    { attachments: [{ data: png64 }] },
    { from: { purpose: "critique" } },
    { instruction: "Do it" },
  ])
    expect(await rho.prompt("Look", options)).toMatchObject({ error: { code: "invalid_input" } });
  await expect(world.open({ resolveAttachment: "no" })).rejects.toEqual(refusal("invalid_input"));
  expect(world.requests).toHaveLength(2);
});

test("a resolver that never answers is given up on, and text that can't be read is not lost in silence", async () => {
  await using kernel = new Kernel({ validate, ask: async () => undefined });
  const clock = new ManualClock();
  const resolveAttachment = () => new Promise(() => clock.advance(3_600_000));
  const script = ({ said }) => ({ text: said.join() });
  const pdfReader = builtFile("pdf-reader.js");
  await kernel.load(piRuntime({ env: {}, instructions: "", script, pdfReader, resolveAttachment, clock }));
  const { output } = await kernel.runtime.prompt("Look", { attachments: [{ ref: "slow" }, { data: JAPANESE }] });
  expect(output).toMatch(/it could not be loaded.*Japanese or Korean text can't be read/s);
});

test("reading a PDF is bounded in memory and time", async () => {
  const { signal } = new AbortController();
  const swelling = pdf([Buffer.alloc(150 * 2 ** 20, " ")]);
  expect(await readPdf(builtFile("pdf-reader.js"), swelling, signal, { ...PDF_LIMITS, memoryMb: 160 })).toContain(
    "too much memory",
  );
  expect(await readPdf(builtFile("pdf-reader.js"), swelling, signal, { ...PDF_LIMITS, timeoutMs: 0 })).toContain(
    "too long",
  );
});
