// An example of reading files, and of a gate. The tool finds credentials that are already in the project, and the gate
// keeps an agent from writing new ones. Both match well-known formats, so they catch mistakes, not a credential that is
// hidden on purpose.
import { glob, readFile, stat } from "node:fs/promises";
import { defineCapability, ToolError, Type } from "rho:plugin";

const PATTERNS: Record<string, RegExp> = {
  "AWS access key": /\b(AKIA|ASIA)[0-9A-Z]{16}\b/,
  "GitHub token": /\b(gh[oprsu]_[A-Za-z0-9]{36}|github_pat_\w{60})/,
  "Anthropic or OpenAI key": /\bsk-(ant|proj|svcacct)-[\w-]{32}/,
  "npm token": /\bnpm_[A-Za-z0-9]{36}/,
  "Slack token": /\bxox[abpr]-\d[\w-]{20}/,
  "Stripe key": /\b[rs]k_live_[A-Za-z0-9]{20}/,
  "private key": /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----/,
};

const detectKind = (text: string): string | undefined =>
  Object.keys(PATTERNS).find((kind) => PATTERNS[kind].test(text));

// These fields of an edit hold the text being replaced. They are skipped, so that removing a credential is allowed.
const OLD_TEXT = ["old", "old_text", "anchor", "start_anchor", "end_anchor"];

/** Collects every string in a JSON value, at any depth, except those in `OLD_TEXT` fields. */
const collectStrings = (value: unknown): string[] =>
  typeof value === "string"
    ? [value]
    : Object.entries(value ?? {}).flatMap(([key, inner]) => (OLD_TEXT.includes(key) ? [] : collectStrings(inner)));

// A gate may name tools that aren't installed. Add any of your own that save text or send it elsewhere.
const GATED = ["plugin_write", "plugin_edit", "note_save", "write", "edit", "bash"];
const SKIPPED = ["**/node_modules", "**/vendor", "**/dist", "**/target"];
const MAX_FILE_BYTES = 1_000_000;
const MAX_FINDINGS = 200;
// Exceeding the ten-second limit would count as a crash, so in a large project the scan stops early and says so.
const STOP_AFTER_MS = 7000;

// The sample is written in two parts, so that this file passes its own scan.
const SAMPLE = `AKIA${"IOSFODNN7EXAMPLE"}`;

export default defineCapability({
  name: "secret-scan",
  version: "1.0.0",
  description: "Finds credentials in files, and stops tools from writing them down",
  // A wildcard never matches a leading dot, so .env and .git stay unread.
  permissions: { read: ["**"] },
  setup(ctx) {
    ctx.tool({
      name: "secret_scan",
      description: "Finds keys and tokens in files, and says where. If it gives a stoppedAt, scan a folder at a time.",
      parameters: Type.Object({ pattern: Type.String({ minLength: 1, default: "**/*", description: "A glob" }) }),
      // Examples touch no real file. `files` is the whole project.
      examples: [
        {
          files: { "src/a.ts": `// Settings\nconst key = "${SAMPLE}";`, "b.md": "Clean", "node_modules/c.js": SAMPLE },
          input: {},
          output: { scanned: 2, total: 1, findings: [{ file: "src/a.ts", line: 2, kind: "AWS access key" }] },
        },
      ],
      async run({ pattern }) {
        const findings: { file: string; line: number; kind: string }[] = [];
        const tooLarge: string[] = [];
        const deadline = Date.now() + STOP_AFTER_MS;
        let scanned = 0;
        let stoppedAt: string | null = null;
        for await (const file of glob(pattern, { exclude: SKIPPED })) {
          if (Date.now() > deadline) {
            stoppedAt = file;
            break;
          }
          const stats = await stat(file).catch(() => undefined); // A link may lead nowhere, or out of the project.
          if (!stats?.isFile()) continue;
          if (stats.size > MAX_FILE_BYTES) {
            tooLarge.push(file);
            continue;
          }
          scanned++;
          const text = await readFile(file, "utf8");
          if (!detectKind(text)) continue;
          for (const [index, line] of text.split("\n").entries()) {
            const kind = detectKind(line);
            if (kind) findings.push({ file, line: index + 1, kind });
          }
        }
        return { scanned, stoppedAt, tooLarge, total: findings.length, findings: findings.slice(0, MAX_FINDINGS) };
      },
    });

    // A gate sees a call before it runs, and vetoes it by throwing a ToolError. The caller reads the message.
    ctx.gate(
      GATED,
      ({ input }) => {
        const kind = detectKind(collectStrings(input).join("\n"));
        if (kind) throw new ToolError(`This holds a credential (${kind}). Leave it out, and use \`rho secret set\`.`);
      },
      [
        { tool: "note_save", input: { title: "deploy", text: `The key is ${SAMPLE}` }, error: "AWS access key" },
        { tool: "note_save", input: { title: "deploy", text: "The key is in the vault" } },
        { tool: "edit", input: { path: "a.ts", edits: [{ replace: { old_text: SAMPLE, new_text: "KEY" } }] } },
      ],
    );
  },
});
