import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { closest } from "fastest-levenshtein";
import {
  getEntryPrice,
  MODEL_ENTRY,
  MODELS_FILE,
  type ModelEntry,
  type ModelsFile,
  parseEndpoint,
  unusableModels,
} from "../../agent/models/entry.ts";
import { KB } from "../../base/bytes.ts";
import { errorCode, errorMessage } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { listMismatches } from "../../base/validate.ts";

export const MAX_FILE_BYTES: number = 256 * KB;

const FIELDS = MODEL_ENTRY.properties;

function findProblem(untrusted: unknown): string | undefined {
  const unknownKey = isObject(untrusted)
    ? Object.keys(untrusted).find((key) => !Object.hasOwn(FIELDS, key))
    : undefined;
  if (unknownKey !== undefined) {
    const shown = unknownKey.slice(0, 40);
    return `${JSON.stringify(shown)} is not a known key, and the nearest is "${closest(shown, Object.keys(FIELDS))}"`;
  }
  const problems = listMismatches(MODEL_ENTRY, untrusted, "it");
  if (problems.length > 0) return problems.join("; ");
  const entry = untrusted as ModelEntry;
  if (Object.keys(entry).some((key) => key.endsWith("_price")) && !getEntryPrice(entry)) {
    return 'a price needs both "input_price" and "output_price"';
  }
  if (entry.base_url === undefined) return entry.api && '"api" needs a "base_url"';
  if (parseEndpoint(entry.base_url)) return undefined;
  return '"base_url" must be an http or https URL with no password or query, like http://localhost:11434/v1';
}

async function parseFile(file: string): Promise<Record<string, unknown>> {
  let text: string;
  try {
    const found = statSync(file);
    if (!found.isFile() || found.size > MAX_FILE_BYTES) throw new Error("it is not a file of at most 256 KB");
    text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return {};
    throw unusableModels(file, errorMessage(error), "Save it as UTF-8 text that you can read, or remove it.");
  }
  const { parse, TomlError } = await import("smol-toml");
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold a key.
    const why = error.message.replace(/^Invalid TOML document: |\n.*/gs, "");
    throw unusableModels(file, `line ${error.line} is not TOML (${why})`, 'Fix it. Text goes in quotes: id = "gemma".');
  }
}

async function readEntries(file: string): Promise<ModelEntry[]> {
  const { model = [], ...rest } = await parseFile(file);
  if (!Array.isArray(model) || Object.keys(rest).length > 0) {
    throw unusableModels(file, "it holds something that is not under a [[model]]", "Start each model with that line.");
  }
  const entries = new Map<string, ModelEntry>();
  for (const [index, untrusted] of model.entries()) {
    const entry = untrusted as ModelEntry;
    const problem = findProblem(untrusted) ?? (entries.has(entry.id) ? "an earlier one has that id" : undefined);
    const which = typeof entry?.id === "string" ? JSON.stringify(entry.id.slice(0, 80)) : `number ${index + 1}`;
    if (problem) throw unusableModels(file, `in model ${which}, ${problem}`, "Fix that [[model]].");
    entries.set(entry.id, {
      ...entry,
      provider: entry.provider?.toLowerCase(),
      base_url: parseEndpoint(entry.base_url ?? ""),
    });
  }
  return [...entries.values()];
}

/** Opens models.toml, which lists the user's own models. Each `read` reads the file again. */
export function openModelsFile(home: string): ModelsFile {
  const path = join(home, MODELS_FILE);
  return { path, read: () => readEntries(path) };
}
