import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { PINNED_NODE } from "./node-sources/pinned.js";

const LICENCE_FILE = /^(licen[cs]e|copying|notice)([.-]|$)/i;

/** @type {(file: string | URL) => string} */
const readIndented = (file) =>
  readFileSync(file, "utf8")
    .trimEnd()
    .replace(/^(?=.)/gm, "    ");

/**
 * @param {string} folder
 * @returns {string}
 */
function formatNotice(folder) {
  const { name, version, license = "not stated" } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const texts = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && LICENCE_FILE.test(entry.name))
    .map((entry) => readIndented(join(folder, entry.name)));
  const body = texts.length > 0 ? texts.join("\n\n") : "The package ships no licence text.";
  return `## ${name} ${version}\n\nLicence: ${license}\n\n${body}\n`;
}

/**
 * The licence texts of the packages whose code is in the bundles.
 * @param {string} root the folder that the metafiles' paths start from
 * @param {import("esbuild").Metafile[]} metafiles
 * @returns {string} Markdown
 */
export function thirdPartyNotices(root, metafiles) {
  const folders = metafiles
    .flatMap((metafile) => Object.values(metafile.outputs))
    .flatMap((output) => Object.entries(output.inputs))
    .filter(([path, { bytesInOutput }]) => bytesInOutput > 0 && !path.startsWith("(disabled):"))
    .flatMap(([path]) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const notices = [...new Set(folders)].map((folder) => formatNotice(resolve(root, folder))).sort();
  const nodeLicence = readIndented(new URL("node-sources/LICENSE.txt", import.meta.url));
  notices.unshift(`## Node.js ${PINNED_NODE}\n\nLicence: MIT\n\n${nodeLicence}\n`);
  return ["# Third-party code\n\nThe files in this folder include code from these packages.\n", ...notices].join("\n");
}
