// An example of storage, which needs no permission and outlives calls, processes and new versions of the plugin.
import { defineCapability, ToolError, Type } from "rho:plugin";

interface Note {
  text: string;
  saved: string;
}

// A prefix leaves room for other kinds of key in a later version.
const PREFIX = "note:";
const Title = Type.String({ minLength: 1, maxLength: 200, description: "A short title, such as 'release steps'" });

export default defineCapability({
  name: "notes",
  version: "1.0.0",
  description: "Keeps notes on this project from one session to the next",
  setup(ctx) {
    ctx.tool({
      name: "note_save",
      description: "Saves a fact or a decision that a later session will need. It replaces a note of the same title.",
      parameters: Type.Object({ title: Title, text: Type.String({ minLength: 1, maxLength: 20_000 }) }),
      examples: [
        { input: { title: "tests", text: "Run npm test" }, output: { replaced: null } },
        {
          storage: { "note:tests": { text: "Run make", saved: "2026-01-01T00:00:00.000Z" } },
          input: { title: "tests", text: "Run npm test" },
          output: { replaced: "Run make" },
        },
      ],
      async run({ title, text }, call) {
        // No other call can come between this read and the write: rho locks the key, or restarts this call.
        const old = await call.storage.get<Note>(PREFIX + title);
        await call.storage.set(PREFIX + title, { text, saved: new Date().toISOString() });
        return { replaced: old?.text ?? null };
      },
    });

    ctx.tool({
      name: "note_search",
      description: "Finds the notes that have every one of some words, newest first. With no words, it lists them all.",
      parameters: Type.Object({
        words: Type.Optional(Type.String()),
        limit: Type.Integer({ minimum: 1, maximum: 100, default: 20 }),
      }),
      examples: [
        {
          storage: {
            "note:tests": { text: "Run npm test", saved: "2026-01-01T00:00:00.000Z" },
            "note:release": { text: "Tag, then npm publish", saved: "2026-02-01T00:00:00.000Z" },
          },
          input: { words: "NPM release" },
          output: { total: 1, notes: [{ title: "release", text: "Tag, then npm publish" }] },
        },
      ],
      async run({ words = "", limit }, call) {
        const wanted = words.toLowerCase().split(/\s+/);
        const notes = (await call.storage.entries<Note>(PREFIX))
          .map(([key, note]) => ({ title: key.slice(PREFIX.length), ...note }))
          .filter(({ title, text }) => wanted.every((word) => `${title} ${text}`.toLowerCase().includes(word)))
          .sort((a, b) => b.saved.localeCompare(a.saved));
        return { total: notes.length, notes: notes.slice(0, limit) };
      },
    });

    ctx.tool({
      name: "note_delete",
      description: "Deletes a note that is no longer true",
      parameters: Type.Object({ title: Title }),
      examples: [
        { storage: { "note:a": { text: "Old", saved: "" } }, input: { title: "a" }, output: { deleted: "Old" } },
        { input: { title: "a" }, error: "no note" },
      ],
      async run({ title }, call) {
        const note = await call.storage.get<Note>(PREFIX + title);
        // A ToolError is an expected failure. Any other error is a crash, and counts against the plugin.
        if (!note) throw new ToolError(`There is no note titled "${title}". note_search lists them.`);
        await call.storage.delete(PREFIX + title);
        return { deleted: note.text };
      },
    });
  },
});
