import { hash } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { makeFolderDurably, syncFolder, writeDurably } from "../../base/durable.ts";
import type { Ask } from "../../kernel/capability.ts";
import type { Request } from "./settings.ts";

const WANTS: Record<Request["kind"], string> = {
  hook: "run this after the agent's tools",
  validation: "run this before the agent ends a prompt",
  mcp_server: "give the agent the tools of this MCP server",
};

export const hashRequests = (requests: { kind: string; text: string }[]): string =>
  hash("sha256", JSON.stringify(requests.map(({ kind, text }) => [kind, text])));

// Boundary: project -> person. Escapes control characters and marks each line, so that the text can neither hide a part
// of itself nor pass for rho's own output.
export const quoteUntrusted = (text: string): string =>
  text
    .replace(/[^\P{C}\n]|[\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`)
    .replace(/^/gm, "  | ");

/** The commands and servers in RHO.md that a person has accepted. Each has its own file, so no lock is needed. */
export class Accepted {
  readonly #folder: string;
  /** Open and declined questions, so that a person is asked only once in a run, even by concurrent callers. */
  readonly #asked = new Map<string, Promise<boolean | undefined>>();

  constructor(state: string) {
    this.#folder = join(state, "accepted");
  }

  has(request: Request): boolean {
    return existsSync(join(this.#folder, hashRequests([request])));
  }

  add({ kind, text }: Request): void {
    makeFolderDurably(this.#folder);
    writeDurably(join(this.#folder, hashRequests([{ kind, text }])), JSON.stringify({ kind, text }));
  }

  forgetAll(): void {
    if (!existsSync(this.#folder)) return;
    rmSync(this.#folder, { recursive: true, force: true });
    syncFolder(dirname(this.#folder));
  }

  /** Resolves to whether a person accepts exactly this text. Asks, unless they have already answered. */
  async confirm(request: Request, ask: Ask, signal: AbortSignal = new AbortController().signal): Promise<boolean> {
    if (this.has(request)) return true;
    const key = hashRequests([request]);
    const question = `This project wants to ${WANTS[request.kind]}:\n${quoteUntrusted(request.text)}\nAccept that, until its text changes?`;
    const asking = this.#asked.get(key) ?? ask(question, signal);
    this.#asked.set(key, asking);
    const answer = await asking;
    if (answer !== false) this.#asked.delete(key);
    if (answer) this.add(request);
    return answer === true;
  }
}
