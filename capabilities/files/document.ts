// Reads the Markdown files that instruct the agent: a project's RHO.md, its skills and its slash commands.
import { readFileSync, statSync } from "node:fs";
import { relative } from "node:path";
import { formatBytes, KB } from "../../base/bytes.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { agentMayRead } from "../../generations/trial/reach.ts";

export const MAX_DOCUMENT_BYTES = 128 * KB;

/** Where a document may be once links are followed: in `folder`, and outside `hidden`. All are real paths. */
export interface Confines {
  folder: string;
  hidden: string[];
}

/** A Markdown file, with YAML front matter or none. */
export interface Document {
  fields: Record<string, unknown>;
  body: string;
}

const FRONT_MATTER = /^\s*---[ \t]*\n(|.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|$)/s;
const UNCLOSED = /^\s*---[ \t]*\n\s*[\w-]+:/;

export const unusable = (name: string, why: string, remedy: string): RhoError =>
  new RhoError("invalid_settings", { problem: `${name} can't be used: ${why}.`, remedy });

export const isInside = ({ folder, hidden }: Confines, real: string): boolean =>
  isWithin(folder, real) && !hidden.some((path) => isWithin(path, real)) && agentMayRead(relative(folder, real));

// Boundary: project -> host. The text goes to a model, so a link must not lead to the user's own files. Devices and
// pipes are refused, because reading one could block start-up.
/** Reads a document, with every line end turned into LF. `name` is the file's name in error messages. */
export function readText(path: string, name: string, confines: Confines): string {
  const real = realPath(path);
  if (!isInside(confines, real)) {
    throw unusable(name, "it leads to a file that rho doesn't read from there", "Put a copy in the link's place.");
  }
  let bytes: Buffer | undefined;
  try {
    const entry = statSync(real);
    if (!entry.isFile()) throw new Error("it is not a file");
    if (entry.size <= MAX_DOCUMENT_BYTES) bytes = readFileSync(real);
  } catch (error) {
    throw unusable(name, errorMessage(error), "Fix or remove it.");
  }
  if (!bytes) {
    const remedy = "Move what is seldom needed to other files, and say in this one where they are.";
    throw unusable(name, `it is larger than ${formatBytes(MAX_DOCUMENT_BYTES)}`, remedy);
  }
  if (bytes.includes(0)) throw unusable(name, "it is not UTF-8 text", "Save it as UTF-8.");
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
}

export async function parseDocument(
  text: string,
  name: string,
  repair = (yaml: string): string => yaml,
): Promise<Document> {
  const [whole, yaml] = FRONT_MATTER.exec(text) ?? [];
  if (whole === undefined || yaml === undefined) {
    if (UNCLOSED.test(text)) throw unusable(name, "its front matter has no end", "Close it with a line of ---.");
    return { fields: {}, body: text.trim() };
  }
  // This is prose between two horizontal rules, not front matter. Files written for other agents may start so.
  if (yaml.trim() && !yaml.includes(":") && !yaml.includes("=")) return { fields: {}, body: text.trim() };
  const { parse } = (await import("yaml")).default; // The bundled package has only a default export.
  // Blank lines are put before the YAML, so that a line number in a parse error matches the file.
  const linesBefore = whole.slice(0, whole.indexOf("\n", whole.indexOf("---")) + 1).replace(/[^\n]/g, "");
  let untrusted: unknown;
  try {
    untrusted = parse(linesBefore + repair(yaml), { logLevel: "error" }) ?? {};
  } catch (error) {
    const why = errorMessage(error).replace(/:?\n.*/s, "");
    throw unusable(name, `its front matter is not YAML: ${why}`, "Fix that line. Quotes keep a value as it is.");
  }
  if (!isObject(untrusted)) {
    throw unusable(name, "its front matter is not a list of `key: value` lines", "Put a space after each colon.");
  }
  return { fields: untrusted, body: text.slice(whole.length).trim() };
}
