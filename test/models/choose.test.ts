import { afterEach, expect, test, vi } from "vitest";
import { listVariables } from "../../agent/models/access.ts";
import { DEFAULT_MODELS, findListedModel, PROVIDERS } from "../../agent/models/catalog.ts";
import { chooseModel } from "../../agent/models/choose.ts";
import { KEY_VARIABLE } from "../../app/models/keys.ts";
import { entries, memoryStore, refusal, signIn } from "./support.ts";

// Choosing sends nothing.

const both = { ANTHROPIC_API_KEY: "a", OPENAI_API_KEY: "o" };
const foreign = { model: "m", baseUrl: "https://models.example/v1" };
const storedKey = memoryStore({ anthropic: { type: "api_key", key: "stored" } });
const signedIn = memoryStore({ chatgpt: signIn(0), openai: { type: "api_key", key: "stored" } });
const modelsFile = entries(
  { id: "home", model_id: "gemma2:9b", base_url: "http://localhost:11434/v1", context_window: 8192, max_tokens: 4096 },
  {
    id: "work",
    provider: "anthropic",
    base_url: "https://proxy.example/v1",
    api_key_env: "WORK",
    input_price: 1,
    output_price: 2,
  },
  { id: "open", model_id: "m", base_url: "https://models.example/v1" },
  { id: "fast", provider: "groq", model_id: "openai/gpt-oss-120b" },
  { id: "google/gemma-4-31b-it", input_price: 0, output_price: 0 },
  { id: "odd", provider: "ollama", base_url: "http://localhost:1/v1" },
);

afterEach(() => vi.unstubAllEnvs());

async function chosen(options) {
  const { label, model, price, access } = await chooseModel({ env: {}, ...options });
  return { label, ...model, price, ...(await access((await options.credentials?.read()) ?? {})) };
}

test("every provider's models can be chosen by name, and its key's variable is a known secret", async () => {
  const more = { CLOUDFLARE_ACCOUNT_ID: "account", CLOUDFLARE_GATEWAY_ID: "gateway" };
  expect(PROVIDERS.size).toBeGreaterThan(35);
  for (const provider of PROVIDERS.values()) {
    const [variable] = await listVariables(provider);
    expect(variable).toMatch(KEY_VARIABLE);
    for (const { id, headers } of provider.getModels()) {
      const model = `${provider.id}/${id}`;
      expect(await chosen({ model, env: { ...more, [variable]: "k" } })).toMatchObject({
        label: model,
        id,
        source: variable,
      });
      expect(Object.keys(headers ?? {}).join()).not.toMatch(/user-agent|editor|originator/i);
    }
  }
  for (const [provider, id] of DEFAULT_MODELS) expect(findListedModel(PROVIDERS.get(provider), id)).toBeDefined();
});

test.each([
  [{ env: both }, { provider: "anthropic", apiKey: "a", baseUrl: "https://api.anthropic.com" }],
  [{ env: { ANTHROPIC_API_KEY: " ", OPENAI_API_KEY: "o\n" } }, { provider: "openai", apiKey: "o" }],
  [{ env: { XAI_API_KEY: "x", HF_TOKEN: "h" } }, { label: "xai/grok-4.7" }],
  [{ env: { ...both, ANTHROPIC_AUTH_TOKEN: "t", ANTHROPIC_OAUTH_TOKEN: "sk-ant-oat" } }, { apiKey: "a" }],
  [{ model: "claude-sonnet", env: both }, { id: "claude-sonnet-5-5" }],
  [{ model: "opus", env: both }, { id: "claude-opus-5-5" }],
  [{ model: "anthropic/haiku", env: both }, { id: "claude-haiku-5-5" }],
  [{ model: "claude-haiku-4-5", env: both }, { id: "claude-haiku-4-5" }],
  [{ model: "claude-sonnet-5", env: both }, { id: "claude-sonnet-5" }],
  [{ model: "gemini", env: { GEMINI_API_KEY: "g" } }, { label: "google/gemini-4-argon" }],
  [
    { model: "grok-3", env: { XAI_API_KEY: "x" } },
    { label: "xai/grok-3", api: "openai-responses", price: undefined },
  ],
  [{ model: "gpt-oss-120b", env: { ...both, CEREBRAS_API_KEY: "c" } }, { provider: "cerebras" }],
  [
    { model: "openai/ft:x/y", apiKey: "k", env: both },
    { label: "openai/ft:x/y", id: "ft:x/y", apiKey: "k" },
  ],
  [
    { model: "openai/m", baseUrl: "http://[::1]:80/v1/", env: both },
    { id: "openai/m", price: { input: 0 } },
  ],
  [
    { ...foreign, env: { ...both, RHO_API_KEY: "r" } },
    { provider: "endpoint", apiKey: "r", price: undefined },
  ],
  [
    { model: "gpt-5", baseUrl: "https://api.openai.com/v1", env: both },
    { apiKey: "o", price: { input: 1.25 } },
  ],
  [{ credentials: storedKey }, { apiKey: "stored", source: "rho login anthropic" }],
  [{ credentials: storedKey, env: both }, { apiKey: "a" }],
  [{ model: "gpt", credentials: signedIn, env: both }, { source: "rho login chatgpt" }],
  [{ model: "gpt", credentials: signedIn, apiKey: "k" }, { apiKey: "k" }],
  [{ credentials: signedIn, env: { OPENAI_BASE_URL: "https://proxy.example/v1" } }, { source: "rho login openai" }],
  [{ model: "m", baseUrl: "https://api.openai.com/v1", credentials: signedIn }, { apiKey: "stored" }],
  [{ modelsFile }, { label: "home", id: "gemma2:9b", api: "openai-completions", contextWindow: 8192, maxTokens: 4096 }],
  [{ modelsFile, env: both }, { provider: "anthropic" }],
  [
    { model: "work", modelsFile, env: { ...both, WORK: "w" } },
    { api: "anthropic-messages", baseUrl: "https://proxy.example", apiKey: "w", price: { cacheRead: 1, output: 2 } },
  ],
  [{ model: "fast", modelsFile, env: { GROQ_API_KEY: "g" } }, { label: "groq/openai/gpt-oss-120b" }],
  [{ model: "google/gemma-4-31b-it", env: { GEMINI_API_KEY: "g" } }, { price: undefined }],
  [{ model: "gemma-4-31b-it", modelsFile, env: { GEMINI_API_KEY: "g" } }, { price: { input: 0 } }],
  [{ model: "gemma2:9b", baseUrl: "http://localhost:11434/v1/", modelsFile }, { contextWindow: 8192 }],
  [
    { model: "opus", apiKey: "k", modelOverride: "sonnet" },
    { id: "claude-sonnet-5-5", apiKey: "k" },
  ],
  [
    { model: "opus", apiKey: "k", modelOverride: "gpt", env: both },
    { provider: "openai", apiKey: "o" },
  ],
  [
    { ...foreign, apiKey: "k", modelOverride: "n" },
    { label: "n at models.example", apiKey: "k" },
  ],
  [
    { ...foreign, apiKey: "k", modelOverride: "anthropic/sonnet", env: both },
    { provider: "anthropic", apiKey: "a" },
  ],
])("%j chooses %j", async (options, expected) => {
  expect(await chosen(options)).toMatchObject(expected);
});

test.each([
  [{}, "no_model", "Set ANTHROPIC_API_KEY or OPENAI_API_KEY, run `rho login`"],
  [{ env: { HF_TOKEN: "h", AWS_PROFILE: "p" } }, "no_model", "No model is configured"],
  [{ credentials: memoryStore({ together: { type: "api_key", key: "k" } }) }, "no_model", "rho models together"],
  [{ model: "llama3", env: both }, "no_model", "--base-url URL"],
  [{ model: "sonet", env: both }, "no_model", 'The nearest name is "sonnet"'],
  [{ model: "hom", modelsFile }, "no_model", 'The nearest name is "home"'],
  [{ model: "deepseek-v4-pro" }, "no_model", "Say which"],
  [{ model: "deepseek-v4-pro", apiKey: "k", env: { DEEPSEEK_API_KEY: "d" } }, "no_model", "Say which"],
  [{ model: "together", env: both }, "no_model", "rho models together"],
  [{ model: "github-copilot/gpt-5", env: { COPILOT_GITHUB_TOKEN: "t" } }, "no_model", "another product"],
  [{ model: "openai-codex/gpt-5" }, "no_model", "rho login chatgpt"],
  [{ apiKey: "k", env: both }, "no_model", "--model"],
  [{ baseUrl: "http://localhost:11434/v1", env: both }, "no_model", "--model ID"],
  [{ model: "m", baseUrl: "localhost:11434" }, "no_model", "http or https URL"],
  [{ model: "odd", modelsFile }, "invalid_settings", 'Write "openai"'],
  [{ model: "gpt-5", env: { ANTHROPIC_API_KEY: "a", RHO_API_KEY: "r" } }, "no_key", "Set OPENAI_API_KEY"],
  [{ model: "cloudflare-workers-ai/m", apiKey: "k" }, "no_key", "CLOUDFLARE_ACCOUNT_ID"],
  [{ ...foreign, env: both, credentials: signedIn }, "no_key", "RHO_API_KEY"],
  [{ model: "open", modelsFile, env: { ...both, RHO_API_KEY: "r" } }, "no_key", "api_key_env"],
  [{ model: "work", modelsFile, env: both }, "no_key", "Set WORK"],
  [{ model: "opus", apiKey: "k", modelOverride: "gpt" }, "no_key", "Set OPENAI_API_KEY"],
  [{ model: "m", baseUrl: "http://127.0.0.1.example/v1", env: both }, "no_key", "RHO_API_KEY"],
  [{ env: { ANTHROPIC_API_KEY: "sk-ant-oat01-x" } }, "no_key", "subscription token"],
  [{ model: "work", modelsFile, env: { WORK: "sk-ant-oat01-x" } }, "no_key", "subscription token"],
  [{ env: { OPENAI_API_KEY: "one\ntwo" } }, "no_key", "line break"],
])("%j is refused with %s", async (options, code, advice) => {
  vi.stubEnv("OPENAI_API_KEY", "from-the-process");
  await expect(chosen(options)).rejects.toEqual(refusal(code, advice));
});
