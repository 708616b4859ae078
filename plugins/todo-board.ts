// An example of a screen: a tool that returns a view, which the terminal and the console each draw. The view's form and
// buttons call this plugin's tools.
import { glob, readFile, stat } from "node:fs/promises";
import { type Block, type Call, defineCapability, Type, type View } from "rho:plugin";

interface Note {
  file: string;
  line: number;
  kind: string;
  text: string;
}

const KINDS = ["FIXME", "HACK", "TODO"];
const IN_COMMENT = new RegExp(`(?://|#|/\\*|^\\s*\\*|--)\\s*(${KINDS.join("|")})\\b[:\\s]*(.{0,160})`, "u");
const SOURCES =
  "**/*.{c,cc,cpp,cs,css,go,h,html,java,js,jsx,kt,lua,mjs,php,py,rb,rs,sh,sql,swift,toml,ts,tsx,yaml,yml}";
const SKIPPED = ["**/node_modules", "**/vendor", "**/dist", "**/target"];
const MAX_FILE_BYTES = 1_000_000;
const MAX_ROWS = 100;
const DAYS_KEPT = 90;
// Exceeding the ten-second limit would count as a crash, so in a large project the scan stops early and says so.
const STOP_AFTER_MS = 7000;

async function scan(): Promise<{ notes: Note[]; stoppedAt?: string }> {
  const notes: Note[] = [];
  const deadline = Date.now() + STOP_AFTER_MS;
  for await (const file of glob(SOURCES, { exclude: SKIPPED })) {
    if (Date.now() > deadline) return { notes, stoppedAt: file };
    const stats = await stat(file).catch(() => undefined); // A link may lead nowhere, or out of the project.
    if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) continue;
    for (const [index, line] of (await readFile(file, "utf8")).split(/\r?\n/).entries()) {
      const [, kind, text] = IN_COMMENT.exec(line) ?? [];
      if (kind) notes.push({ file, line: index + 1, kind, text: text.replace(/\s*(\*\/|-->).*/, "") });
    }
  }
  return { notes };
}

// A hidden note is identified by its text, not its line, so that it stays hidden when the code around it changes.
const toStorageKey = ({ file, text }: Pick<Note, "file" | "text">): string => `hidden:${file.slice(-100)}:${text}`;

/** Today's date in the user's time zone. `toISOString` alone gives the date in UTC. */
const today = (): string => new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString().slice(0, 10);

/** Stores today's count, and charts the counts of the days on which the board was opened. */
async function recordTrend(call: Call, count: number): Promise<Block[]> {
  const known = (await call.storage.get<Record<string, number>>("counts")) ?? {};
  const days = Object.entries({ ...known, [today()]: count }).slice(-DAYS_KEPT);
  await call.storage.set("counts", Object.fromEntries(days));
  const series = [{ name: "notes", values: days.map(([, notes]) => notes) }];
  return days.length > 1
    ? [{ type: "chart", kind: "line", title: "By day", labels: days.map(([day]) => day), series }]
    : [];
}

function chartByFolder(notes: Note[]): Block {
  const folders = Map.groupBy(notes, ({ file }) => (file.includes("/") ? file.split("/")[0].slice(0, 200) : "."));
  const top = [...folders].sort(([, a], [, b]) => b.length - a.length).slice(0, 10);
  const series = [{ name: "notes", values: top.map(([, { length }]) => length) }];
  return { type: "chart", kind: "bar", title: "By folder", labels: top.map(([folder]) => folder), series };
}

const createTable = (notes: Note[]): Block => ({
  type: "table",
  title: notes.length > MAX_ROWS ? `The first ${MAX_ROWS} of ${notes.length}` : "Notes",
  columns: ["Kind", "Place", "Note", "Action"],
  rows: notes
    .slice(0, MAX_ROWS)
    .map(({ file, line, kind, text }) => [
      kind,
      `${file}:${line}`,
      text,
      { type: "button", label: "Hide", tool: "todo_hide", input: { file, text } },
    ]),
});

export default defineCapability({
  name: "todo-board",
  version: "1.0.1",
  description: "Shows the TODO, FIXME and HACK comments in the code, and how their number changes",
  permissions: { read: ["**"] },
  setup(ctx) {
    ctx.tool({
      name: "todo_board",
      description: "Lists the code's TODO, FIXME and HACK comments, with counts by kind, folder and day",
      screen: true,
      parameters: Type.Object({ search: Type.String({ default: "", description: "Part of a path or of a note" }) }),
      examples: [
        {
          files: { "src/a.py": "x = 1\n# FIXME: too slow\n", "node_modules/b.js": "/* FIXME */" },
          input: {},
          output: {
            view: [
              { items: [{ label: "FIXME", value: 1 }, { value: 0 }, { value: 0 }] },
              { type: "form" },
              { labels: ["src"] },
              { rows: [["FIXME", "src/a.py:2", "too slow", { label: "Hide" }]] },
            ],
          },
        },
        {
          now: "2026-03-02T08:00:00+09:00",
          timeZone: "Asia/Tokyo",
          storage: { counts: { "2026-03-01": 4 } },
          input: {},
          output: { view: [{}, {}, { labels: ["2026-03-01", "2026-03-02"] }, {}] },
        },
      ],
      async run({ search }, call): Promise<View> {
        const { notes, stoppedAt } = await scan();
        const hidden = new Set(await call.storage.list("hidden:"));
        const shown = notes
          .filter((note) => !hidden.has(toStorageKey(note)))
          .filter(({ file, text }) => `${file} ${text}`.toLowerCase().includes(search.toLowerCase()))
          .sort((a, b) => a.kind.localeCompare(b.kind) || a.file.localeCompare(b.file));
        const items = KINDS.map((label) => ({ label, value: shown.filter(({ kind }) => kind === label).length }));
        const view: Block[] = [
          { type: "figures", items },
          { type: "form", tool: "todo_board", label: "Search", input: { search } },
        ];
        if (stoppedAt) view.push({ type: "text", text: `The project is large, so the scan stopped at ${stoppedAt}.` });
        else view.push(...(await recordTrend(call, notes.length)));
        if (shown.length > 0) view.push(chartByFolder(shown), createTable(shown));
        else view.push({ type: "text", text: search ? "No note matches." : "There are no notes." });
        if (hidden.size > 0)
          view.push({ type: "button", label: `Show the ${hidden.size} hidden`, tool: "todo_unhide" });
        return { title: "Notes in the code", view };
      },
    });

    ctx.tool({
      name: "todo_hide",
      description: "Takes one note off the board. The code is not changed.",
      parameters: Type.Object({ file: Type.String(), text: Type.String({ maxLength: 160 }) }),
      examples: [{ input: { file: "a.py", text: "too slow" }, output: "Hidden" }],
      async run(note, call) {
        await call.storage.set(toStorageKey(note), true);
        return "Hidden";
      },
    });

    ctx.tool({
      name: "todo_unhide",
      description: "Puts every hidden note back on the board",
      parameters: Type.Object({}),
      examples: [{ storage: { "hidden:a.py:too slow": true }, input: {}, output: "Put back: 1" }],
      async run(_, call) {
        const keys = await call.storage.list("hidden:");
        for (const key of keys) await call.storage.delete(key);
        return `Put back: ${keys.length}`;
      },
    });
  },
});
