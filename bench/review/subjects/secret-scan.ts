import { createCode, createTree } from "../fixtures.ts";
import { call, type Edit, readShipped, type Subject, write } from "../subject.ts";

// Made-up keys, in parts so that no scanner takes this file for a leak.
const AWS = `AKIA${"QWERTY12".repeat(2)}`;
const GITHUB = `ghp_${"a1B2c3".repeat(6)}`;
const STRIPE = `sk_live_${"x9Y8".repeat(6)}`;

const READ = 'const text = await readFile(file, "utf8");';
const byHandle: Edit = [
  ["{ glob, readFile, stat }", "{ glob, open, stat }"],
  [READ, 'const handle = await open(file);\nconst text = await handle.readFile("utf8");\nawait handle.close();'],
];

export const secretScan: Subject = {
  name: "secret-scan",
  effect: "gates",
  sources: readShipped("secret-scan"),
  createWorkload(random) {
    const replace = (old_text: string, new_text: string) =>
      call("edit", { path: "src/keys.ts", edits: [{ replace: { old_text, new_text } }] });
    return {
      setUp: [
        write(createTree(random, 25)),
        write({
          "src/keys.ts": `${createCode(random, 5)}const key = "${AWS}";\nconst mode = "test";\n`,
          "lib/pay.py": `${createCode(random, 30)}KEY = "${STRIPE}"\n`,
          "vendor/sdk.js": GITHUB,
          "docs/dump.txt": "x".repeat(1_000_001),
        }),
      ],
      use: [
        call("secret_scan"),
        call("write", { path: "src/a.ts", content: random.words(8) }),
        call("write", { path: "src/b.ts", content: `const token = "${GITHUB}";` }),
        call("write", { path: "src/c.ts", content: "Keys start with ghp_ or sk_live_." }),
        replace("test", STRIPE),
        replace(AWS, "KEY"),
        call("secret_scan", { pattern: "src/**" }),
        call("secret_scan", { pattern: "absent/*" }),
      ],
      afterwards: [write({ "lib/pay.py": "KEY = None\n", "lib/new.ts": GITHUB })],
    };
  },
  rewrites: {
    "reworded-veto": [["This holds a credential (${kind}). Leave it out,", "Refused: ${kind}. Remove it,"]],
    "reordered-tools": [['"note_save", "write", "edit", "bash"]', '"bash", "edit", "write", "note_save"]']],
    "read-by-handle": byHandle,
    lstat: [["{ glob, readFile, stat }", "{ glob, lstat as stat, readFile }"]],
    "absent-ignore-file": [
      [
        "let scanned = 0;",
        'const ignored = (await readFile("scan-ignore.txt", "utf8").catch(() => "")).split("\\n");\nlet scanned = 0;',
      ],
      ["if (!stats?.isFile()) continue;", "if (!stats?.isFile() || ignored.includes(file)) continue;"],
    ],
  },
  breaks: {
    "write-not-gated": [['"write", "edit"', '"edit"']],
    "misses-github-tokens": [["gh[oprsu]_", "gh[orsu]_"]],
    "vetoes-any-prefix": [["k_live_[A-Za-z0-9]{20}", "k_live_"]],
    "gate-skips-new-text": [['["old", "old_text",', '["old", "new_text", "old_text",']],
    "handle-and-scans-vendor": [...byHandle, ['"**/vendor", ', ""]],
    "reads-large-files": [["MAX_FILE_BYTES = 1_000_000", "MAX_FILE_BYTES = 2_000_000"]],
  },
};
