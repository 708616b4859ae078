// The entries of models.toml, in which a user adds models or amends those of a provider.
import * as Type from "typebox/type";
import { RhoError } from "../../base/errors.ts";
import type { Price } from "./price.ts";

export const MODELS_FILE = "models.toml";

const name = Type.Optional(Type.String({ minLength: 1 }));
const tokens = Type.Optional(Type.Integer({ minimum: 16 }));
const flag = Type.Optional(Type.Boolean());
const price = Type.Optional(Type.Number({ minimum: 0, maximum: 100_000 }));

/** One `[[model]]`. With no `base_url`, it renames or amends a provider's model. */
export const MODEL_ENTRY = Type.Object({
  id: Type.String({ minLength: 1 }),
  provider: name,
  model_id: name,
  base_url: name,
  api: Type.Optional(
    Type.Enum(["openai-completions", "openai-responses", "anthropic-messages", "google-generative-ai"]),
  ),
  api_key: Type.Optional(Type.String()),
  api_key_env: Type.Optional(Type.String({ pattern: "^[A-Za-z_]\\w*$" })),
  context_window: tokens,
  max_tokens: tokens,
  thinking: flag,
  pictures: flag,
  pdfs: flag,
  input_price: price,
  output_price: price,
  cache_read_price: price,
  cache_write_price: price,
});

export type ModelEntry = Type.Static<typeof MODEL_ENTRY>;

export interface ModelsFile {
  path: string;
  read(): Promise<ModelEntry[]>;
}

export const getEntryPrice = (entry: ModelEntry | undefined): Price | undefined =>
  entry?.input_price === undefined || entry.output_price === undefined
    ? undefined
    : {
        input: entry.input_price,
        output: entry.output_price,
        cacheRead: entry.cache_read_price ?? entry.input_price,
        cacheWrite: entry.cache_write_price ?? entry.input_price,
      };

/** Returns the URL without a trailing slash, or `undefined` if it isn't HTTP or has a part that could hold a key. */
export function parseEndpoint(text: string): string | undefined {
  const url = URL.parse(text);
  const isPlain = url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search && !url.hash;
  return isPlain ? url.href.replace(/\/+$/, "") : undefined;
}

export const unusableModels = (file: string, why: string, remedy: string): RhoError =>
  new RhoError("invalid_settings", { problem: `${file} can't be used: ${why}.`, remedy });
