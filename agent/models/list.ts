import { errorCode } from "../../base/errors.ts";
import type { ModelOptions } from "../options.ts";
import { PROVIDERS } from "./catalog.ts";
import { choose, chooseFromProvider, type RemoteChoice, readSources } from "./choose.ts";
import { mapSplit, type Split } from "./price.ts";

export interface ModelInfo {
  /** The name to give to `--model`. */
  name: string;
  contextWindow: number | null;
  maxTokens: number;
  thinking: boolean;
  pictures: boolean;
  /** Dollars for a million tokens. */
  price: Split | null;
  /** Whether the model has a key, or needs none. */
  ready: boolean;
  /** The key's source, such as a variable's name. */
  keyFrom: string | null;
}

export interface ModelList {
  /** The model that a prompt would use. */
  default: string | null;
  models: ModelInfo[];
}

/** Lists the models that are ready, or any with `all` or `search`. Each word of `search` must be in the name. */
export async function listModels(options: ModelOptions, { all = false, search = "" }): Promise<ModelList> {
  const sources = await readSources(options);
  const { entries, stored } = sources;
  const plain = { ...options, baseUrl: undefined, apiKey: undefined };
  const words = search.toLowerCase().match(/\S+/g) ?? [];
  const matches = (name: string): boolean => words.every((word) => name.toLowerCase().includes(word));

  async function describe(name: string, choice: RemoteChoice): Promise<ModelInfo> {
    const { model, price } = choice;
    const access = await choice.access(stored).catch(() => undefined);
    return {
      name,
      contextWindow: model.contextWindow || null,
      maxTokens: model.maxTokens,
      thinking: model.reasoning,
      pictures: model.input.includes("image"),
      price: price ? mapSplit((kind) => price[kind]) : null,
      ready: access !== undefined,
      keyFrom: access?.source ?? null,
    };
  }

  const models = new Map<string, ModelInfo>();
  for (const { id } of entries.filter((entry) => matches(entry.id))) {
    models.set(id, await describe(id, await choose({ ...sources, options: { ...plain, model: id } })));
  }
  for (const provider of PROVIDERS.values()) {
    for (const { id } of provider.getModels()) {
      const name = `${provider.id}/${id}`;
      if (!matches(name) || models.has(name)) continue;
      const info = await describe(name, chooseFromProvider(plain, provider, id));
      if (!info.ready && !all && words.length === 0) break;
      models.set(name, info);
    }
  }
  const usual = await choose(sources).catch((error) => {
    if (!["no_model", "no_key"].includes(errorCode(error) ?? "")) throw error;
  });
  return { default: usual?.label ?? null, models: [...models.values()] };
}
