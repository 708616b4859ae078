import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../base/atomic-write.ts";
import { orUndefined, tryParseJson } from "../../base/fallback.ts";
import type { Service } from "../service/service.ts";

const FILE = "typed.jsonl";
const KEPT_LINES = 100;
/** A longer line is probably a paste, and is not worth recalling with the arrow keys. */
const MAX_LINE_CHARS = 10_000;

/** The lines typed in this project's chats, for the arrow keys in later runs. Known secrets are redacted. */
export class TypedLines {
  readonly #file: string;
  readonly #redact: (text: string) => string;

  constructor({ project, secrets }: Pick<Service, "project" | "secrets">) {
    this.#file = join(project.state, FILE);
    this.#redact = secrets.redact;
  }

  /** Returns the lines, oldest first. Skips a line that a crash cut short, and trims a file that has grown long. */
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
