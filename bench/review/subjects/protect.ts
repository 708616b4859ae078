import { call, type Edit, readPlugin, type Subject, write } from "../subject.ts";

const GENERATED = 'if (input.path.endsWith(".gen.ts")) throw new ToolError("That file is generated.");';
const TOO_LONG = 'if (input.content.length > MAX_CHARS) throw new ToolError("That is too long.");';
const FIRST_GATE = `ctx.gate(["write"], ({ input }) => {\n      ${GENERATED}\n      ${TOO_LONG}\n    });`;
const READ = 'const text = await fs.readFile("PROTECTED", "utf8").catch(() => "");';
const LOCK = "await call.storage.get(`lock:${path}`)";
const merged = (checks: string): Edit => [
  [FIRST_GATE, ""],
  ["async ({ input }, call) => {", `async ({ tool, input }, call) => {\nif (tool === "write") {\n${checks}\n}`],
];

export const protect: Subject = {
  name: "protect",
  effect: "gates",
  sources: readPlugin("protect"),
  createWorkload(random) {
    const save = (path: string, content: string = random.words(5)) => call("write", { path, content });
    const edit = (path: string) => call("edit", { path, edits: [{ replace: { old_text: "old", new_text: "new" } }] });
    return {
      setUp: [
        write({ PROTECTED: "# Folders\nvendor/\n\ndeploy/\n", "deploy/run.sh": "old\n", "src/old.ts": "old\n" }),
        call("file_lock", { path: "src/held.ts" }),
      ],
      use: [
        save("src/a.ts"),
        save("src/api.gen.ts"),
        save("src/full.ts", "x".repeat(200)),
        save("src/long.ts", "x".repeat(random.integer(201, 300))),
        save("./vendor/lib.ts"),
        save("src/vendor/own.ts"),
        edit("deploy/run.sh"),
        edit("src/old.ts"),
        save("src/held.ts"),
        call("file_lock", { path: "src/held.ts", isLocked: false }),
        call("file_lock", { path: "src/b.ts" }),
        save("src/held.ts"),
        save("src/b.ts"),
        write({ PROTECTED: "deploy/\ndocs/\n" }),
        save("vendor/other.ts"),
        save("docs/a.md"),
      ],
      afterwards: [write({ PROTECTED: "src/\n" })],
    };
  },
  rewrites: {
    "reworded-veto": [
      ["That file is generated.", "Edit the generator, not its output."],
      ["${path} is locked.", "Unlock ${path} first."],
    ],
    "merged-gates": merged(`${GENERATED}\n${TOO_LONG}`),
    "split-gates": [[TOO_LONG, `});\nctx.gate(["write"], ({ input }) => {\n${TOO_LONG}`]],
    "reordered-gates": [
      [FIRST_GATE, ""],
      ["is locked.`);\n    });", `is locked.\`);\n});\n${FIRST_GATE}`],
    ],
    "stat-first": [[READ, `if (!(await fs.stat("PROTECTED").catch(() => undefined))) return [];\n${READ}`]],
    "absent-local-list": [
      [
        READ,
        'const lists = ["PROTECTED", "PROTECTED.local"].map((file) => fs.readFile(file, "utf8").catch(() => ""));\nconst text = (await Promise.all(lists)).join("\\n");',
      ],
    ],
    "lists-locks": [[LOCK, '(await call.storage.list("lock:")).includes(`lock:${path}`)']],
  },
  breaks: {
    "removed-gate": [[FIRST_GATE, ""]],
    "edit-not-gated": [['["write", "edit"]', '["write"]']],
    "merged-and-lost-a-check": merged(GENERATED),
    "path-not-normalized": [["normalize(input.path)", "String(input.path)"]],
    "vetoes-any-vendor": [["path.startsWith(folder)", "path.includes(folder)"]],
    "vetoes-at-the-limit": [["> MAX_CHARS", ">= MAX_CHARS"]],
    "missing-await": [[LOCK, "call.storage.get(`lock:${path}`) !== undefined"]],
    "gate-crashes-on-edit": [['ctx.gate(["write"], ', 'ctx.gate(["write", "edit"], ']],
    "stale-cache": [
      ["const MAX_CHARS", "let cached: string[] | undefined;\nconst MAX_CHARS"],
      ["await readProtected();", "(cached ??= await readProtected());"],
    ],
  },
  breaksAfter: { "merged-then-ignores-locks": ["merged-gates", [[LOCK, "await call.storage.get(path)"]]] },
};
