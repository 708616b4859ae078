import { hash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Type from "typebox/type";
import { extendLoop, type LoopExtension } from "../../agent/loop/extensions.ts";
import { invalidInput, tooLarge } from "../../base/errors.ts";
import { strictObject } from "../../base/schema.ts";
import type { Capability, Context, Tool } from "../../kernel/capability.ts";
import { builtInTool } from "../built-in-tool.ts";

export const MAX_MEMORIES = 100;
const MAX_NOTE_CHARS = 500;
const ID = /^[\da-f]{8}$/;

export interface Memory {
  id: string;
  note: string;
}

/** The agent's notes about one project. Each is its own file, so that two processes can add notes at once. */
export class Memories {
  readonly #folder: string;

  constructor(state: string) {
    this.#folder = join(state, "memories");
  }

  /** Sorts by id, so that the system prompt changes only when the notes do. */
  list(): Memory[] {
    const ids = existsSync(this.#folder) ? readdirSync(this.#folder).filter((name) => ID.test(name)) : [];
    return ids.sort().map((id) => ({ id, note: readFileSync(join(this.#folder, id), "utf8") }));
  }

  /** Adds and forgets notes, or does neither if the request is invalid. Returns the new note's id. */
  change({ add, forget = [] }: { add?: string; forget?: string[] }): string | undefined {
    const ids = this.list().map(({ id }) => id);
    const unknown = forget.find((id) => !ids.includes(id));
    if (unknown !== undefined) {
      const problem = `There is no note with the id ${JSON.stringify(unknown.slice(0, 40))}.`;
      throw invalidInput(problem, "Give the id that is listed before it.");
    }
    // Line breaks are removed, so that a note can't fake a heading in the system prompt.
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

const memoryTool = (ctx: Context, memories: Memories): Tool<never> =>
  builtInTool({
    name: "memory",
    description: "Adds a short note for your later sessions in this project, forgets notes by id, or both at once.",
    parameters: strictObject({
      add: Type.Optional(Type.String({ maxLength: MAX_NOTE_CHARS })),
      forget: Type.Optional(Type.Array(Type.String(), { maxItems: MAX_MEMORIES })),
    }),
    run({ add = "", forget = [] }) {
      if (!add.trim() && forget.length === 0)
        throw invalidInput("There is nothing to do.", "Give add, forget or both.");
      const id = memories.change({ add: ctx.redact(add), forget });
      return id ? `Kept as ${id}.` : "Forgotten.";
    },
  });

/** Shows the agent its notes, and lets it change them. Without a `store`, memories are off and it provides nothing. */
export const memories = (store: Memories | undefined, extensions: Set<LoopExtension>): Capability => ({
  name: "memories",
  setup(ctx) {
    if (!store) return;
    ctx.tool(memoryTool(ctx, store));
    extendLoop(ctx, extensions, { instructions: describeMemories(store.list()) });
  },
});
