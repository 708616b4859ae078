// A sign-in listens on one fixed port, so every test of one is in this file.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { renewIfExpired, signInWithChatGpt } from "../../agent/models/sign-in.ts";
import { CredentialFile } from "../../app/models/credentials.ts";
import { budget } from "../../capabilities/budget/budget.ts";
import { eventually, project } from "../support/rho.ts";
import { scratch } from "../support/scratch.ts";
import { hello, memoryStore, refusal, signIn, startChatGpt, startClient } from "./support.ts";

const DEVICE = "00000000-0000-4000-8000-000000000000";
const never = new AbortController().signal;
const inAnHour = () => Math.floor(Date.now() / 1000) + 3600;
const windows = (usedPercent) => ({
  "x-codex-primary-used-percent": String(usedPercent),
  "x-codex-primary-window-minutes": "300",
  "x-codex-primary-reset-at": String(inAnHour()),
  "x-codex-secondary-used-percent": "7",
  "x-codex-secondary-window-minutes": "10080",
  "x-codex-secondary-reset-at": "soon",
});

test("a person signs in, two processes share one refresh, and usage shows the windows", async () => {
  await using openai = await startChatGpt((request) => ({ ...hello(request), headers: windows(42.5) }));
  using at = project();
  const begin = (...args) => at.begin(args, { env: { ...at.env, ...openai.env } });

  await using login = begin("login", "chatgpt", "--json");
  const address = await eventually(() => /https:\S+(?=\n)/.exec(login.seen.stderr)[0]);
  expect(Object.fromEntries(new URL(address).searchParams)).toMatchObject({
    agent_name_hint: "rho",
    client_id: "dynamic_agent_client",
  });
  expect((await openai.send(openai.agree(address).replace("state=", "state=wrong"))).status).toBe(400);
  expect((await openai.send(openai.agree(address))).status).toBe(200);
  expect(JSON.parse((await login.done).stdout)).toEqual({ logins: [{ provider: "chatgpt", type: "oauth" }] });
  expect(statSync(join(at.home, "credentials.json")).mode & 0o777).toBe(0o600);

  await new CredentialFile(at.home).update("chatgpt", async (current) => ({ ...current, expires: 0 }));
  const runs = await Promise.all([1, 2].map(() => begin("Say access-token-1-of-the-test").done));
  expect(runs).toMatchObject([{ status: 0 }, { status: 0 }]);
  expect(openai.requests.filter(({ body }) => body.grant_type === "refresh_token")).toHaveLength(1);
  const asked = openai.requests.filter(({ host }) => host === "api.openai.com");
  expect(asked.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill("Bearer access-token-2-of-the-test"));
  expect(readFileSync(join(at.home, "credentials.json"), "utf8")).toContain([...openai.live].at(-1));

  const { stdout } = await at.cli("usage");
  expect(stdout).toMatch(/openai\/gpt-6.2-sol\* +2 +1.2K \$0.0024 +200 \$0.002 +800 \$0.0001 +0 +\$0.0045/);
  expect(stdout).toMatch(/chatgpt +5 hours +42.5% used, until \d.*\nchatgpt +7 days +7% used +as of/);
  expect(stdout).toContain("Today: $0.0045 of $25.00, and 2,200 tokens.");
});

test("the address that a browser elsewhere ended at can be pasted", async () => {
  await using openai = await startChatGpt();
  const answers = [""];
  const browser = { show: (url) => answers.push(openai.agree(url)), pasted: async () => answers.shift() };
  expect(await signInWithChatGpt(DEVICE, browser, never, {})).toMatchObject({ access: "access-token-1-of-the-test" });
});

test("a sign-in that is declined, stopped or second in line fails, and frees its port", async () => {
  await using openai = await startChatGpt();
  const declined = { show() {}, pasted: async () => "http://127.0.0.1:1455/auth/callback?error=access_denied" };
  await expect(signInWithChatGpt(DEVICE, declined, never, {})).rejects.toEqual(
    refusal("sign_in_failed", "access_denied"),
  );

  const [stop, shown] = [new AbortController(), Promise.withResolvers()];
  const waiting = signInWithChatGpt(DEVICE, { show: shown.resolve, pasted: async () => undefined }, stop.signal, {});
  await shown.promise;
  await expect(signInWithChatGpt(DEVICE, declined, never, {})).rejects.toEqual(
    refusal("sign_in_failed", "port 1455 is in use"),
  );
  stop.abort();
  await expect(waiting).rejects.toEqual(refusal("cancelled"));
  expect(openai.requests).toEqual([]);
});

test("of many who find the token expired, each with a store of its own, one renews it", async () => {
  await using openai = await startChatGpt();
  using at = scratch();
  await new CredentialFile(at.home).update("chatgpt", async () => signIn(0));
  const all = await Promise.all(
    Array.from({ length: 8 }, () => renewIfExpired(signIn(0), new CredentialFile(at.home), {})),
  );
  expect(new Set(all.map(({ access }) => access))).toEqual(new Set(["access-token-1-of-the-test"]));
  expect(openai.requests).toHaveLength(1);
});

test("a stop during a refresh doesn't lose the new token", async () => {
  await using _openai = await startChatGpt();
  const [store, stop] = [memoryStore({ chatgpt: signIn(0) }), new AbortController()];
  const credentials = {
    read: store.read,
    update(...args) {
      stop.abort();
      return store.update(...args);
    },
  };
  await using rho = await startClient({ credentials });
  expect((await rho.ask("Go", stop.signal, {})).error.code).toBe("cancelled");
  await vi.waitFor(() => expect(store.held.chatgpt.refresh).toBe("refresh-token-1-of-the-test"));
});

test("a sign-in that has ended says to sign in again, and falls back on no key that costs money", async () => {
  await using openai = await startChatGpt();
  openai.live.clear();
  const credentials = memoryStore({ chatgpt: signIn(0) });
  await using rho = await startClient({ credentials, env: { OPENAI_API_KEY: "sk-paid" } });
  const { error, retry } = await rho.ask();
  expect(error).toEqual(refusal("no_key", "rho login chatgpt"));
  expect(error.message).not.toContain("refresh-token");
  expect(retry).toBeUndefined();
  expect(openai.requests.map(({ host }) => host)).toEqual(["auth.openai.com"]);
  expect(credentials.held.chatgpt).toEqual(signIn(0));
});

test("a reply on a sign-in takes no limit, so the budget must cover the model's longest", async () => {
  await using openai = await startChatGpt();
  const credentials = memoryStore({ chatgpt: signIn(Date.now() + 60_000) });
  await using short = await startClient({ credentials }, budget({ tokens: 100_000 }));
  await expect(short.ask()).rejects.toEqual(refusal("budget_exceeded", "can't be held below 128,000 tokens"));
  await using enough = await startClient({ credentials }, budget({ tokens: 129_000 }));
  expect((await enough.ask()).error).toBeUndefined();
  expect(openai.requests).toHaveLength(1);
  expect(openai.requests[0].body).not.toHaveProperty("max_output_tokens");
});

test("a subscription that is used up says when it opens again", async () => {
  const body = { error: { code: "subscription_sharing_usage_limit_exceeded", message: "Limit" } };
  await using _openai = await startChatGpt(() => ({ status: 429, headers: windows(100), body }));
  await using rho = await startClient({ credentials: memoryStore({ chatgpt: signIn(Date.now() + 60_000) }) });
  const { error, retry } = await rho.ask();
  expect(error.message).toMatch(/subscription is at its limit. Try again after \d{4}-/);
  expect(retry).toEqual({ kind: "rate_limit", afterMs: expect.closeTo(3_600_000, -6) });
});
