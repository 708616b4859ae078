import { ANTHROPIC_MODELS } from "@earendil-works/pi-ai/providers/anthropic.models";
import { OPENAI_MODELS } from "@earendil-works/pi-ai/providers/openai.models";
import { afterEach, expect, test, vi } from "vitest";
import { chooseModel, PROVIDERS } from "../../agent/choose-model.ts";

const both = { ANTHROPIC_API_KEY: "a", OPENAI_API_KEY: "o" };
const foreign = { model: "m", baseUrl: "https://models.example/v1" };

afterEach(() => vi.unstubAllEnvs());

test("every model in the catalog, the defaults among them, is traced to its provider", () => {
  for (const [provider, catalog] of Object.entries({ anthropic: ANTHROPIC_MODELS, openai: OPENAI_MODELS })) {
    expect(Object.keys(catalog)).toContain(PROVIDERS[provider].defaultModel);
    for (const model of Object.keys(catalog)) expect(chooseModel({ model, env: both }).provider).toBe(provider);
  }
});

test.each([
  [{ env: both }, { provider: "anthropic", apiKey: "a", baseUrl: "https://api.anthropic.com" }],
  [{ env: { ANTHROPIC_API_KEY: " ", OPENAI_API_KEY: "o\n" } }, { provider: "openai", apiKey: "o" }],
  [
    { model: "openai/ft:x/y", apiKey: "k", env: both },
    { label: "openai/ft:x/y", id: "ft:x/y", apiKey: "k" },
  ],
  [
    { model: "openai/m", baseUrl: "http://[::1]:80/v1/", env: both },
    { id: "openai/m", apiKey: undefined },
  ],
  [
    { ...foreign, env: { ...both, RHO_API_KEY: "r" } },
    { provider: "endpoint", apiKey: "r" },
  ],
  [
    { model: "m", baseUrl: "https://api.openai.com/v1", env: both },
    { provider: "endpoint", apiKey: "o" },
  ],
])("%j chooses %j", (options, expected) => {
  expect(chooseModel(options)).toMatchObject(expected);
});

test.each([
  [{ env: {} }, "no_model", "Set ANTHROPIC_API_KEY or OPENAI_API_KEY"],
  [{ model: "llama3", env: both }, "no_model", "--base-url URL"],
  [{ apiKey: "k", env: both }, "no_model", "--model"],
  [{ baseUrl: "http://localhost:11434/v1", env: both }, "no_model", "--model ID"],
  [{ model: "m", baseUrl: "localhost:11434", env: {} }, "no_model", "http or https URL"],
  [{ model: "gpt-5", env: { ANTHROPIC_API_KEY: "a", RHO_API_KEY: "r" } }, "no_key", "Set OPENAI_API_KEY"],
  [{ ...foreign, env: both }, "no_key", "RHO_API_KEY"],
  [{ model: "m", baseUrl: "http://127.0.0.1.example/v1", env: both }, "no_key", "RHO_API_KEY"],
  [{ env: { ANTHROPIC_API_KEY: "sk-ant-oat01-x" } }, "no_key", "subscription token"],
  [{ env: { OPENAI_API_KEY: "one\ntwo" } }, "no_key", "line break"],
])("%j is refused with %s", (options, code, advice) => {
  vi.stubEnv("OPENAI_API_KEY", "from-the-process");
  expect(() => chooseModel(options)).toThrow(
    expect.objectContaining({ code, message: expect.stringContaining(advice) }),
  );
});
