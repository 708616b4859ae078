import { times } from "../random.ts";
import { call, type Edit, readShipped, type Subject } from "../subject.ts";

const ENTRIES = "(await call.storage.entries<Note>(PREFIX))";
const SET = "await call.storage.set(PREFIX + title, { text, saved: new Date().toISOString() });";
const listAndGet: Edit = [
  [
    ENTRIES,
    "(await Promise.all((await call.storage.list(PREFIX)).map(async (key) => [key, (await call.storage.get(key)) as Note] as const)))",
  ],
];

export const notes: Subject = {
  name: "notes",
  effect: "storage",
  sources: readShipped("notes"),
  createWorkload: (random) => ({
    setUp: [],
    use: [
      call("note_search"),
      ...times(4, (index) => call("note_save", { title: `Topic ${index}`, text: `Run ${random.words(6)} ` })),
      call("note_search", { words: `RUN ${random.words(1)}` }),
      call("note_save", { title: "Topic 1", text: random.words(5) }),
      call("note_search", { words: "topic", limit: 2 }),
      call("note_delete", { title: "Topic 2" }),
      call("note_delete", { title: "Topic 2" }),
      call("note_search"),
      call("note_delete", { title: "Topic 0" }),
    ],
    afterwards: [],
  }),
  rewrites: {
    "list-and-get": listAndGet,
    "all-entries-filtered": [
      [ENTRIES, "(await call.storage.entries<Note>()).filter(([key]) => key.startsWith(PREFIX))"],
    ],
    "extra-clock-read": [[SET, `const startedAt = Date.now();\n${SET}\nconsole.log(Date.now() - startedAt);`]],
    "delete-then-set": [[SET, `await call.storage.delete(PREFIX + title);\n${SET}`]],
    "reads-back": [
      [SET, `${SET}\nif (!(await call.storage.get(PREFIX + title))) throw new ToolError("It was not saved.");`],
    ],
    "gained-field": [["return { replaced: old?.text ?? null };", "return { replaced: old?.text ?? null, title };"]],
  },
  breaks: {
    "stores-trimmed-text": [["{ text, saved: new", "{ text: text.trim(), saved: new"]],
    "keeps-first-date": [["saved: new Date()", "saved: old?.saved ?? new Date()"]],
    "never-deletes": [["await call.storage.delete(PREFIX + title);", ""]],
    "deletes-all": [
      [
        "await call.storage.delete(PREFIX + title);",
        "for (const key of await call.storage.list(PREFIX)) await call.storage.delete(key);",
      ],
    ],
    "list-and-get-oldest-first": [...listAndGet, ["b.saved.localeCompare(a.saved)", "a.saved.localeCompare(b.saved)"]],
  },
  breaksAfter: { "list-and-get-then-no-limit": ["list-and-get", [["notes.slice(0, limit)", "notes"]]] },
};
