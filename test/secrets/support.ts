import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";

/** The files under a folder that hold this text. */
export const filesWith = (folder, text) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .filter((file) => readFileSync(file).includes(text))
    .map((file) => relative(folder, file));
