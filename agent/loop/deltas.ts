import type { Context } from "../../kernel/capability.ts";

export interface Delta {
  type: "agent.delta" | "agent.thinking";
  text: string;
}

/**
 * Redacts a reply's text and thinking as they stream in. A secret can be split across two pieces, and neither half
 * would be recognised, so text that could begin a secret is held back until more arrives.
 */
export class DeltaRedactor {
  readonly #secrets: Pick<Context, "redact" | "unfinishedSecretAt">;
  readonly #emit: (delta: Delta) => void;
  #held: Delta = { type: "agent.delta", text: "" };

  constructor(secrets: Pick<Context, "redact" | "unfinishedSecretAt">, emit: (delta: Delta) => void) {
    this.#secrets = secrets;
    this.#emit = emit;
  }

  write(type: Delta["type"], piece: string): void {
    if (type !== this.#held.type) this.flush();
    this.#held = { type, text: this.#held.text + piece };
    this.flush(this.#secrets.unfinishedSecretAt(this.#held.text));
  }

  /** Emits the text that is held back, or its first `chars` characters. */
  flush(chars: number = this.#held.text.length): void {
    const { type, text } = this.#held;
    const ready = text.slice(0, chars);
    this.#held = { type, text: text.slice(chars) };
    if (ready) this.#emit({ type, text: this.#secrets.redact(ready) });
  }
}
