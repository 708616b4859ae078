import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { STATUS_CODES } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { denied } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { isWithin } from "../../base/paths.ts";
import { placeholderFor } from "../../base/secrets/redactor.ts";
import type { Runnable } from "../build.ts";
import type { Effects, HttpResponse } from "../effects/effects.ts";
import { performFile } from "../effects/files/disk.ts";
import { type Bounds, FileRules } from "../effects/files/rules.ts";
import { headerOf } from "../effects/http/requests.ts";
import type { HeaderList } from "../effects/requests.ts";
import { StorageDraft, viewOf } from "../effects/storage/draft.ts";
import type { Example } from "./registered.ts";

type Listed = NonNullable<Example["responses"]>[string];

/** An example can't know a secret's placeholder, so there it stands for anything, or for a parameter left out. */
function isSameUrl(listed: string, asked: string, placeholders: string[]): boolean {
  const [wanted, actual] = [URL.parse(listed), new URL(asked)];
  if (!wanted) return false;
  for (const [key, value] of [...actual.searchParams]) {
    if (!placeholders.some((placeholder) => value.includes(placeholder))) continue;
    for (const url of [wanted, actual]) url.searchParams.delete(key);
  }
  for (const url of [wanted, actual]) url.searchParams.sort();
  const placeholder = placeholders.find((candidate) => actual.href.includes(candidate));
  if (!placeholder) return wanted.href === actual.href;
  const parts = actual.href.split(placeholder);
  return wanted.href.startsWith(parts[0] ?? "") && wanted.href.endsWith(parts.at(-1) ?? "");
}

function responseOf({ status = 200, headers = {}, body = "" }: Listed): HttpResponse {
  const list: HeaderList = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
  const isText = typeof body === "string";
  if (!headerOf({ headers: list }, "content-type"))
    list.push(["content-type", isText ? "text/plain" : "application/json"]);
  const bytes = [204, 205, 304].includes(status) ? undefined : [Buffer.from(isText ? body : JSON.stringify(body))];
  return { status, statusText: STATUS_CODES[status] ?? "", headers: list, body: bytes };
}

/** Lets a caller see what examples do. */
export interface Onlooker {
  effects(effects: Effects): Effects;
  rules(...args: ConstructorParameters<typeof FileRules>): FileRules;
}

const NOBODY: Onlooker = { effects: (effects) => effects, rules: (...args) => new FileRules(...args) };

/** The world of one example. Its files are in a scratch folder, so that they behave exactly as real ones do. */
export class MadeUpWorld implements AsyncDisposable {
  /** The first request, command or tool that was asked for and not listed. It fails the example, even if caught. */
  unlisted: string | undefined;
  readonly effects: Effects;
  readonly #plugin: Runnable["declaration"];
  readonly #bounds: Bounds;
  readonly #onlooker: Onlooker;
  #rules: FileRules | undefined;

  constructor(example: Example, plugin: Runnable["declaration"], bounds: Bounds, onlooker: Onlooker = NOBODY) {
    this.#onlooker = onlooker;
    this.#plugin = plugin;
    this.#bounds = bounds;
    const stored = Object.entries(example.storage ?? {}).map(([key, value]) => [key, JSON.stringify(value)] as const);
    const storage = new StorageDraft(viewOf(new Map(stored)));
    const placeholders = Object.keys(plugin.permissions.secrets).map(placeholderFor);
    this.effects = onlooker.effects({
      file: (effect, payload) => performFile(this.#files(), effect, payload),
      storage: async (effect, payload) => storage.perform(effect, payload),
      fetch: async ({ url }) =>
        responseOf(this.#find("responses", example.responses, url, (listed) => isSameUrl(listed, url, placeholders))),
      exec: async ({ program, args }) => ({
        ...{ code: 0, stdout: "", stderr: "" },
        ...this.#find("commands", example.commands, [program, ...args].join(" ")),
      }),
      tool: async (name) => this.#find("tools", example.tools, name) as Json,
      secret: placeholderFor,
      random: (bytes) => randomBytes(bytes),
      note: () => undefined,
    });
  }

  #find<T>(key: string, table: Record<string, T> = {}, asked: string, fits = (listed: string) => listed === asked): T {
    const entry = Object.entries(table).find(([listed]) => fits(listed));
    if (entry) return entry[1];
    const complaint = `asked for ${JSON.stringify(asked.slice(0, 500))}, which it doesn't list. Add that to its "${key}".`;
    this.unlisted ??= complaint;
    throw denied(`The example ${complaint}`);
  }

  #files(): FileRules {
    this.#rules ??= this.#onlooker.rules(
      this.#plugin,
      this.#bounds,
      realpathSync(mkdtempSync(join(tmpdir(), "rho-example-"))),
    );
    return this.#rules;
  }

  #onDisk(path: string): string {
    const rules = this.#files();
    const real = rules.locate(path, { follow: true });
    if (!isWithin(rules.disk, real)) throw denied(`"${path}" is outside the project.`);
    return real;
  }

  put(path: string, content: string | { base64: string }): void {
    const real = this.#onDisk(path);
    mkdirSync(dirname(real), { recursive: true });
    writeFileSync(real, typeof content === "string" ? content : Buffer.from(content.base64, "base64"));
  }

  textOf(path: string): string | undefined {
    const real = this.#onDisk(path);
    return existsSync(real) ? readFileSync(real, "utf8") : undefined;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#rules) await rm(this.#rules.disk, { recursive: true, force: true });
  }
}
