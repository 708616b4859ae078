import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../base/atomic-write.ts";
import { orUndefined, tryParseJson } from "../../base/fallback.ts";
import type { Service } from "../service/service.ts";

const FILE = "typed.jsonl";
const KEPT_LINES = 100;
/** A longer one is a paste, which the session has. */
const MAX_LINE_CHARS = 10_000;

/** What a person has typed at this project's prompt, for the arrow keys of a later run. Known secrets are left out. */
export class TypedLines {
  readonly #file: string;
  readonly #redact: (text: string) => string;

  constructor({ project, secrets }: Pick<Service, "project" | "secrets">) {
    this.#file = join(project.state, FILE);
    this.#redact = secrets.redact;
  }

  /** Oldest first. A line that a crash cut short is passed over, and a file that has grown long is cut back. */
  read(): string[] {
    const stored = orUndefined(() => readFileSync(this.#file, "utf8").split("\n"), "ENOENT") ?? [];
    const parsed = stored.slice(-KEPT_LINES - 1).map(tryParseJson);
    const kept = parsed.flatMap((text) => (typeof text === "string" ? this.#redact(text) : []));
    if (stored.length > KEPT_LINES * 2) {
      replaceFile(this.#file, kept.map((text) => `${JSON.stringify(text)}\n`).join(""), { mode: 0o600 });
    }
    return kept;
  }

  add(text: string): void {
    if (text.length > MAX_LINE_CHARS) return;
    appendFileSync(this.#file, `${JSON.stringify(this.#redact(text))}\n`, { mode: 0o600 });
  }
}
