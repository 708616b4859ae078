import { chmodSync, existsSync, globSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { createRho } from "../../app/index.ts";
import { CredentialFile } from "../../app/models/credentials.ts";
import { MAX_FILE_BYTES, openModelsFile } from "../../app/models/models-file.ts";
import { openApp } from "../support/app.ts";
import { project } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { hello, memoryStore, refusal, signIn, startEveryHost } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

const KEY = "sk-the-key-of-the-test";
const apiKey = (key) => ({ type: "api_key", key });
const open = (at, options = {}) => openApp({ cwd: at.root, home: at.home, ...options });
const leaking = (text) => ({
  name: "leak",
  setup: (ctx) => void ctx.tool({ name: "leak", description: "Leaks", parameters: {}, run: () => text }),
});

const TOML = `# Mine
[[model]]
id = "gemma-é"
provider = "openai"
model_id = "gemma2:9b"
base_url = "http://localhost:11434/v1/"
context_window = 8_192
max_tokens = 4096
input_price = 0.5
output_price = 2
`;

function readToml(content) {
  const at = scratch();
  writeFiles(at.home, { "models.toml": content });
  return openModelsFile(at.home).read().finally(at[Symbol.dispose]);
}

test.each([
  ["as it is", TOML],
  ["with a BOM and CRLF", `\uFEFF${TOML.replaceAll("\n", "\r\n")}`],
  ["with a provider in capitals", TOML.replace("openai", "OpenAI")],
  ["at its largest", TOML + "#".repeat(MAX_FILE_BYTES - Buffer.byteLength(TOML))],
])("models.toml is read %s", async (_, content) => {
  expect(await readToml(content)).toMatchObject([
    {
      id: "gemma-é",
      provider: "openai",
      base_url: "http://localhost:11434/v1",
      context_window: 8192,
      input_price: 0.5,
    },
  ]);
});

test.each([
  ['"input_prize" is not a known key, and the nearest is "input_price"', TOML.replace("input_price", "input_prize")],
  ['needs both "input_price" and "output_price"', TOML.replace("output_price = 2", "")],
  ['"input_price" must be', TOML.replace("0.5", "-1")],
  ['"input_price" must be', TOML.replace("0.5", "nan")],
  ['"max_tokens" must be', TOML.replace("4096", '"4096"')],
  ['"base_url" must be an http', TOML.replace("http://", `http://me:${KEY}@`)],
  ['model number 1, "id" is required', TOML.replace(/^id.*/m, "")],
  ["an earlier one has that id", TOML + TOML],
  ["not under a [[model]]", TOML.replace("[[model]]", "[model]")],
  ["not under a [[model]]", TOML.replace("[[model]]", "[[models]]")],
  ["line 11 is not TOML", `${TOML}api_key = ${KEY}\n`],
  ["UTF-8", Buffer.from(`\uFEFF${TOML}`, "utf16le")],
  ["at most 256 KB", "#".repeat(MAX_FILE_BYTES + 1)],
])("models.toml is refused with: %s", async (why, content) => {
  const error = await readToml(content).catch((thrown) => thrown);
  expect(error).toEqual(refusal("invalid_settings", why));
  expect(error.message).not.toContain(KEY);
});

test("the store loses no change, stays private, and leaves alone a file that it can't read", async () => {
  using at = scratch();
  const file = join(at.home, "credentials.json");
  const names = ["a", "b", "c", "d"];
  await Promise.all(names.map((name) => new CredentialFile(at.home).update(name, async () => apiKey(name))));
  const store = new CredentialFile(at.home);
  expect(await store.deviceId()).toBe(await new CredentialFile(at.home).deviceId());
  chmodSync(file, 0o644);
  expect(Object.keys(await store.read()).sort()).toEqual(names);
  expect(statSync(file).mode & 0o777).toBe(0o600);

  for (const [code, content] of [
    ["corrupt", `{ "credentials": ${KEY}`],
    ["newer_format", '{ "format": 2 }'],
  ]) {
    writeFileSync(file, content);
    const error = await store.update("a", async () => undefined).catch((thrown) => thrown);
    expect(error).toEqual(refusal(code));
    expect(error.message).not.toContain("sk-");
    expect(readFileSync(file, "utf8")).toBe(content);
  }
});

test("no key, wherever it came from, is in a tool's result, a request or anything that rho keeps of the project", async () => {
  await using hosts = await startEveryHost(hello);
  using at = scratch();
  const keys = ["variable", "flag", "store", "later", "file", "named"].map((source) => `private-key-from-${source}`);
  const all = [...keys, signIn(0).access, signIn(0).refresh];
  vi.stubEnv("XAI_API_KEY", keys[0]);
  vi.stubEnv("WORK", keys[5]);
  vi.stubEnv("LOCAL_API_KEY", "ollama");
  writeFiles(at.home, { "models.toml": `${TOML}api_key = "${keys[4]}"\napi_key_env = "WORK"` });
  const store = new CredentialFile(at.home);
  await store.update("google", async () => apiKey(keys[2]));
  await store.update("chatgpt", async () => signIn(0));
  {
    const text = `ollama ${all.join(" ")} ${btoa(keys[0])}`;
    await using app = await open(at, { model: "groq", apiKey: keys[1], capabilities: [leaking(text)] });
    await store.update("mistral", async () => apiKey(keys[3])); // As another process might.
    expect(await app.agent.prompt("Hello there")).toMatchObject({ ok: true });
    expect(await app.agent.prompt(text)).toMatchObject({ ok: true });
    const { output } = await app.rho.call("leak", { text });
    expect(output).toMatch(/^ollama rho-secret-XAI_API_KEY-\w+( rho-secret-\S+){8}$/);
  }
  const kept = globSync("**/*.jsonl", { cwd: at.home }).map((file) => readFileSync(join(at.home, file), "utf8"));
  const everything = [...kept, JSON.stringify(hosts.requests.map(({ body }) => body))];
  expect(everything.filter((text) => text.includes("rho-secret-XAI_API_KEY")).length).toBeGreaterThan(1);
  expect(all.filter((key) => everything.join().includes(key))).toEqual([]);
});

test("a program's own store takes the file's place", async () => {
  await using hosts = await startEveryHost(hello);
  using at = scratch();
  const credentials = memoryStore({ groq: apiKey(KEY) });
  await using rho = await createRho({ cwd: at.root, home: at.home, credentials, capabilities: [leaking(KEY)] });
  expect((await rho.call("leak")).output).toMatch(/^rho-secret-groq/);

  await using app = await open(at, { credentials });
  await app.agent.prompt("Hello there");
  await app.models.setKey("groq", `${KEY}-2`);
  await app.agent.prompt("Hello again");
  expect(hosts.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${KEY}`, `Bearer ${KEY}-2`]);
  expect(existsSync(join(at.home, "credentials.json"))).toBe(false);

  await expect(createRho({ cwd: at.root, home: at.home, credentials: {} })).rejects.toEqual(
    refusal("invalid_input", "read"),
  );
  credentials.held.groq = KEY;
  expect((await app.agent.prompt("Once more")).error).toEqual(refusal("invalid_input", "store's read()"));
});

test("what is no provider or no key is refused, unrepeated, and Claude subscribers are pointed to Claude Code", async () => {
  using at = scratch();
  await using app = await open(at);
  const { models } = app;
  expect(await models.resolveProvider("Gemini")).toBe("google");
  await expect(models.resolveProvider("claude")).rejects.toEqual(
    refusal("invalid_input", "Claude Code, to which `rho mcp`"),
  );
  await expect(models.resolveProvider(KEY)).rejects.toSatisfy(
    ({ message }) => message.includes("xai") && !message.includes(KEY),
  );
  await expect(models.setKey("anthropic", "sk-ant-oat01-x")).rejects.toEqual(refusal("no_key", "Claude Code"));
  for (const key of [" \n", `${KEY}\n${KEY}`, `"${KEY}"`, `XAI_API_KEY=${KEY}`, "k".repeat(16_385)]) {
    await expect(models.setKey("xai", key)).rejects.toHaveProperty("code");
  }
  await expect(models.logout(undefined)).rejects.toEqual(refusal("invalid_input", "No key or sign-in is stored"));

  vi.stubEnv("XAI_API_KEY", "x");
  expect([await models.setKey("xai", KEY), await models.setKey("groq", KEY)]).toEqual(["XAI_API_KEY", undefined]);
  await expect(models.logout(undefined)).rejects.toEqual(refusal("invalid_input", "groq, xai"));
  expect([await models.logout("grok"), await models.logout(undefined)]).toEqual(["xai", "groq"]);
});

test("the list has the models that are ready, and a search the others too", async () => {
  using at = scratch();
  writeFiles(at.home, { "models.toml": TOML });
  await using app = await open(at, { credentials: memoryStore({ xai: apiKey(KEY) }) });
  const list = await app.models.list({});
  expect(list.default).toBe("xai/grok-4.7");
  expect(new Set(list.models.map(({ name, keyFrom }) => `${name.split("/")[0]} ${keyFrom}`))).toEqual(
    new Set(["gemma-é null", "xai rho login xai"]),
  );
  expect((await app.models.list({ search: "Google/ gemma-4-31b-it" })).models).toContainEqual(
    expect.objectContaining({ name: "google/gemma-4-31b-it", ready: false, price: null }),
  );
  expect((await app.models.list({ all: true })).models.length).toBeGreaterThan(1000);
});

test("a broken models.toml or store stops the agent, and nothing else", async () => {
  using at = scratch();
  writeFiles(at.home, { "models.toml": "[", "credentials.json": "[" });
  await using app = await open(at);
  expect(await app.rho.status()).toMatchObject({ generation: 0 });
  await expect(app.agent.modelLabel()).rejects.toEqual(refusal("invalid_settings", "models.toml"));
});

test("a key is taken from a pipe, and from a terminal without being shown", async () => {
  using at = project();
  await using piped = at.begin(["login", "anthropic"], { input: `\uFEFF${KEY}\r\n` });
  await using typed = at.begin(["login"], { terminal: true });
  await typed.sees("Provider:");
  typed.type("xai\r");
  await typed.sees("(not shown)");
  typed.type(`${KEY}-typed\r`);
  for (const { status, stdout } of await Promise.all([piped.done, typed.done])) {
    expect({ status, shown: stdout.includes(KEY) }).toEqual({ status: 0, shown: false });
  }
  expect(await new CredentialFile(at.home).read()).toEqual({ anthropic: apiKey(KEY), xai: apiKey(`${KEY}-typed`) });
  expect((await at.cli("logout", "xai")).status).toBe(0);
  expect(await new CredentialFile(at.home).read()).toEqual({ anthropic: apiKey(KEY) });
});

test("the built command reads models.toml, and names a misspelt key", async () => {
  using at = project();
  writeFiles(at.home, { "models.toml": TOML.replace("max_tokens", "max_token") });
  expect((await at.json("models")).error).toEqual(refusal("invalid_settings", 'the nearest is "max_tokens"'));
});
