import { hash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { extendLoop, type LoopExtension } from "../../agent/loop/extensions.ts";
import { RhoError, tooLarge } from "../../base/errors.ts";
import { builtInTool } from "../../kernel/built-in-tools.ts";
import type { Capability, Tool } from "../../kernel/capability.ts";

export const MAX_MEMORIES = 100;
const MAX_NOTE_CHARS = 500;
const ID = /^[\da-f]{8}$/;

export interface Memory {
  id: string;
  note: string;
}

/** The notes that the agent keeps about one project. Each is a file, so that no process undoes another's. */
export class Memories {
  readonly #folder: string;

  constructor(state: string) {
    this.#folder = join(state, "memories");
  }

  /** By id, so that the system prompt is the same for as long as they are. */
  list(): Memory[] {
    const ids = existsSync(this.#folder) ? readdirSync(this.#folder).filter((name) => ID.test(name)) : [];
    return ids.sort().map((id) => ({ id, note: readFileSync(join(this.#folder, id), "utf8") }));
  }

  /** Does all of it, or nothing. Returns the new note's id. */
  change({ add, forget = [] }: { add?: string; forget?: string[] }): string | undefined {
    const ids = this.list().map(({ id }) => id);
    const unknown = forget.find((id) => !ids.includes(id));
    if (unknown !== undefined) {
      const problem = `There is no note with the id ${JSON.stringify(unknown.slice(0, 40))}.`;
      throw new RhoError("invalid_input", { problem, remedy: "Give the id that is listed before it." });
    }
    // One line, so that a note can't pass for another part of the system prompt.
    const note = add?.replace(/[\s\p{Cc}]+/gu, " ").trim();
    const added = note ? hash("sha256", note).slice(0, 8) : undefined;
    if (added && new Set([...ids.filter((id) => !forget.includes(id)), added]).size > MAX_MEMORIES) {
      throw tooLarge(`A project keeps up to ${MAX_MEMORIES} notes.`, "Forget one that is no longer of use.");
    }
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    if (added && note) writeFileSync(join(this.#folder, added), note);
    for (const id of forget) if (id !== added) rmSync(join(this.#folder, id), { force: true });
    return added;
  }
}

const describeMemories = (memories: Memory[]): string =>
  [
    "# Your notes",
    "Keep with `memory` what a later session should know and can't read in the project, such as the user's preferences.",
    ...(memories.length > 0
      ? ["You wrote these earlier. They may be out of date, and the user's words come first."]
      : []),
    ...memories.map(({ id, note }) => `- [${id}] ${note}`),
  ].join("\n");

const memoryTool = (memories: Memories, redact: (text: string) => string): Tool<{ add?: string; forget?: string[] }> =>
  builtInTool({
    name: "memory",
    description: "Adds a short note for your later sessions in this project, forgets notes by id, or both at once.",
    parameters: {
      type: "object",
      properties: {
        add: { type: "string", maxLength: MAX_NOTE_CHARS },
        forget: { type: "array", items: { type: "string" }, maxItems: MAX_MEMORIES },
      },
      additionalProperties: false,
    },
    run({ add = "", forget = [] }) {
      if (!add.trim() && forget.length === 0) {
        throw new RhoError("invalid_input", {
          problem: "There is nothing to do.",
          remedy: "Give add, forget or both.",
        });
      }
      const id = memories.change({ add: redact(add), forget });
      return id ? `Kept as ${id}.` : "Forgotten.";
    },
  });

/** Shows the agent its notes, and lets it change them. Without a `store`, memories are off and it provides nothing. */
export const memories = (
  store: Memories | undefined,
  redact: (text: string) => string,
  extensions: Set<LoopExtension>,
): Capability => ({
  name: "memories",
  setup(ctx) {
    if (!store) return;
    ctx.tool(memoryTool(store, redact));
    extendLoop(ctx, extensions, { instructions: describeMemories(store.list()) });
  },
});
