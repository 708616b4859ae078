// A plugin's data files are those in its folder that can't be imported, such as a .wasm file, a font or a template.
// They are kept among its sources, byte for byte, but only if its code has a way to find them.
import { isUtf8 } from "node:buffer";
import { basename } from "node:path";
import type { Sources } from "../build.ts";
import { CODE_FILE, isImportable } from "./file-types.ts";

/** What editors and patch programs leave behind. A save in progress must never change a plugin. */
const LEFTOVER = /^[.#]|^\d+$|~$|\.(sw[a-p]|bak|orig|rej|te?mp)(\.|$)|___jb_|\.test\./;

export const isDataFile = (name: string): boolean => !isImportable(name) && !LEFTOVER.test(name);

const FINDS_OWN_FOLDER = /\bimport\.meta\.(url|dirname|filename|resolve)\b|\b__(dir|file)name\b/;

/** Whether the plugin's code asks where it is. A script that no other file names is not part of that code. */
export function readsOwnFolder(sources: Sources): boolean {
  const code = Object.entries(sources).filter(([file]) => CODE_FILE.test(file));
  const isUsed = (file: string): boolean => {
    const stem = basename(file).replace(CODE_FILE, "");
    return stem === "index" || code.some(([other, text]) => other !== file && text.includes(`/${stem}`));
  };
  return code.some(([file, text]) => FINDS_OWN_FOLDER.test(text) && isUsed(file));
}

/** Sources are text, so a binary file is kept as this mark and its base64. */
const BINARY = "\0";

export const encodeDataFile = (bytes: Buffer): string =>
  isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : BINARY + bytes.toString("base64");

export const isBinarySource = (file: string, text: string): boolean => text.startsWith(BINARY) && !isImportable(file);

/** The content of any of a plugin's sources. */
export const toFileBytes = (file: string, text: string): Buffer =>
  isBinarySource(file, text) ? Buffer.from(text.slice(BINARY.length), "base64") : Buffer.from(text);
