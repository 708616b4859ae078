// Recognizes a file that holds a key, by its name or by its content, wherever in the project it is.
import { basename } from "node:path";
import { KB } from "../../base/bytes.ts";
import { orUndefined } from "../../base/fallback.ts";
import { readStart, tryStat } from "../../base/files.ts";
import { foldCase } from "../../base/paths.ts";
import { isKeyFile } from "./key-files.ts";
import { mayHoldKeys } from "./key-values.ts";

/** A key with its chain of certificates fits in this. A larger file is judged by its name alone. */
const MAX_SEARCHED_BYTES = 64 * KB;

const KEY_STORE = /\.(p8|p12|pfx|jks|keystore|ppk|kdbx|tfstate)$/;
/** A key in source code is a test's fixture, and a tool that scans code must be able to read it. */
const SOURCE_CODE = /\.([cm]?[jt]sx?|py|rb|go|rs|java|kt|swift|php|cs|c|cc|cpp|h|hpp|mdx?|rst|html?|css|vue|svelte)$/;
/** The body must be there too: documentation and scanners mention the first line alone. */
const PRIVATE_KEY =
  /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?!-----)[\s\S]){0,300}?[A-Za-z\d+/]{40}|^PuTTY-User-Key-File-\d|AGE-SECRET-KEY-1\w{50}/;
const PUBLIC_BLOCK = /-----BEGIN [A-Z ]*(CERTIFICATE|PUBLIC KEY|PARAMETERS|CRL)/;

/** Whether a path from the project's root is named as keys are, such as `.env`, `signing.pem` or `secrets.json`. */
export function isNamedLikeKey(path: string): boolean {
  const name = foldCase(basename(path));
  return isKeyFile(path) || mayHoldKeys(name) || KEY_STORE.test(name);
}

/** Whether the file at `real` exists and holds a key. `path` leads to it from the project's root. */
export function holdsKey(path: string, real: string): boolean {
  const isNamed = isNamedLikeKey(path);
  if (!isNamed && SOURCE_CODE.test(path)) return false;
  const stats = tryStat(real);
  if (!stats?.isFile()) return false;
  const isCertificateName = /\.(pem|key)$/i.test(path) && !isKeyFile(path);
  if (isNamed && !isCertificateName) return true;
  // Bundles of public certificates are the one large kind of `.pem`.
  const bytes = isNamed ? Math.min(stats.size, 16 * MAX_SEARCHED_BYTES) : stats.size;
  if (!isNamed && bytes > MAX_SEARCHED_BYTES) return false;
  const text = orUndefined(() => readStart(real, bytes).toString("latin1")) ?? "";
  return isNamed ? text.includes("PRIVATE KEY") || !PUBLIC_BLOCK.test(text) : PRIVATE_KEY.test(text);
}
