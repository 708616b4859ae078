import { RhoError } from "../../base/errors.ts";
import type { Price } from "./price.ts";

export const MODELS_FILE = "models.toml";

export const FORMATS = [
  "openai-completions",
  "openai-responses",
  "anthropic-messages",
  "google-generative-ai",
] as const;

/** One `[[model]]` of the user's. With no `base_url`, it renames or amends a provider's model. */
export interface Entry {
  id: string;
  provider?: string;
  model_id?: string;
  base_url?: string;
  api?: (typeof FORMATS)[number];
  api_key?: string;
  api_key_env?: string;
  context_window?: number;
  max_tokens?: number;
  thinking?: boolean;
  pictures?: boolean;
  pdfs?: boolean;
  input_price?: number;
  output_price?: number;
  cache_read_price?: number;
  cache_write_price?: number;
}

export interface ModelsFile {
  path: string;
  read(): Promise<Entry[]>;
}

export const priceIn = (entry: Entry | undefined): Price | undefined =>
  entry?.input_price === undefined || entry.output_price === undefined
    ? undefined
    : {
        input: entry.input_price,
        output: entry.output_price,
        cacheRead: entry.cache_read_price ?? entry.input_price,
        cacheWrite: entry.cache_write_price ?? entry.input_price,
      };

/** Without its last slash. Undefined if a key could hide in it, or it is no web address. */
export function endpointOf(text: string): string | undefined {
  const url = URL.parse(text);
  const isPlain = url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search && !url.hash;
  return isPlain ? url.href.replace(/\/+$/, "") : undefined;
}

export const unusableModels = (file: string, why: string, remedy: string): RhoError =>
  new RhoError("invalid_settings", { problem: `${file} can't be used: ${why}.`, remedy });
