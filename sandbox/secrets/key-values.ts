// Picks the secrets out of a key file. Most of such a file is plain configuration, such as `3000`, `localhost` or a
// URL, and redacting that would mangle all other output that mentions it.
import { basename } from "node:path";
import { parseEnv } from "node:util";
import type { Secret } from "../../base/secrets/redactor.ts";
import { isWordLike } from "../../base/secrets/spellings.ts";
import { isKeyFile } from "./key-files.ts";

const MIN_LABELLED_CHARS = 3;
/** A shorter secret is redacted only after its name, as in `PIN=1234`, since it could appear anywhere by chance. */
const MIN_UNLABELLED_CHARS = 7;
const MIN_RANDOM_CHARS = 12;
const MIN_OWN_WORD_CHARS = 8;

const SECRET_NAME =
  /KEYS?(?![A-Z])|TOKEN(?!I[SZ])|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(^|_)(AUTH|SALT|PEPPER|PAT|PIN|PW|SIG)(_|$)|(PASS|PWD)(_|$)/;
/** A setting whose name ends in one of these, such as `TOKEN_TTL` or `KEY_PATH`, describes a secret but isn't one. */
const DESCRIPTIVE_WORDS = `PATH FILE DIR URL URI HOST DOMAIN PORT ENDPOINT ROUTE CALLBACK REDIRECT NAME USER USERNAME EMAIL
  TYPE MODE PROVIDER ALGORITHM ALG METHOD STRATEGY SCHEME BACKEND DRIVER GUARD BROKER HASHER MODEL CLASS TABLE COLUMN FIELD
  HEADER PREFIX FORMAT ENCODING VERSION (?<!ACCESS_KEY_)ID PROJECT REALM REGION ISSUER AUDIENCE SCOPE TTL IN EXPIRY EXPIRE
  EXPIRATION LIFETIME TIME TIMEOUT INTERVAL DURATION MS SECOND MINUTE HOUR DAY LENGTH SIZE BIT COUNT ROUND LIMIT`;
const DESCRIPTIVE_NAME = new RegExp(
  `_(${DESCRIPTIVE_WORDS.split(/\s+/).join("|")})S?$|MAX_|(SORT|PARTITION|CACHE|ROUTING|FOREIGN|OBJECT)_KEY`,
);
/** The values of these settings look generated but aren't secret, and git and other tools print them all the time. */
const VERSION_NAME = /(^|_)(SHA\d*|COMMIT(_HASH|_ID)?|REV(ISION)?|VERSION|DIGEST|CHECKSUM|TAG|IMAGE|MODEL)$/i;
/** Values that are never secret: `true`, `off` and the like, `localhost:3000`, `$OTHER` and `$(command)`. */
const PLAIN_WORD =
  /^(true|false|yes|no|on|off|(en|dis)abled|null|none|undefined|[|>]-?|localhost:\d+|\$\{?[A-Z_]+\}?|\$\(.*)$/i;
/** Matches a file path. Its segments must be words, so base64 that starts with a slash doesn't match. */
const PATH =
  /^(\.{0,2}|~|\$\{?[A-Z_]+\}?)(\/[A-Za-z_.-][a-z_.-]*\d{0,5})+(\.\w+)?$|^[\w./~-]+\.(json|ya?ml|pem|key|crt|p8|p12|pfx|jks)$/;

/** How well-known issuers start their tokens. */
const TOKEN_PREFIX =
  /^((sk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|whsec|hf)[-_][\w-]{12}|A[KS]IA[A-Z\d]{16}|eyJ[\w-]{12})/;
/** Default passwords, which are also ordinary words in output. */
const STOCK_PASSWORD =
  /^(password|postgres(ql)?|change_?-?me|development|production|localhost|database|rabbitmq|wordpress|keycloak|minioadmin|placeholder|required|optional|disabled|\d+)$/i;

/** `NAME=value`, `name: value` or `"name": "value"`, also in a comment, where old keys are often left. */
const SETTING = /([\w.-]+)"?[ \t]*(?:=|:(?=[ \t"]))[ \t]*(.*)$/;
const URLS = /[a-z][a-z\d+.-]{0,30}:\/\/[^\s"'`]+/gi;
const PEM_BODY = /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)-----END/gs;

const PEM_FILE = /\.(pem|key)$|^id_(rsa|ecdsa|ed25519)$/;
/** Other files that hold keys. Unlike `.env`, the agent may read and change these, but their keys are redacted. */
const OTHER_FILE = /\.env$|^(secrets?|credentials)\.(json|ya?ml|toml)$|^service[-_]?account.*\.json$/;

/** Whether keys are looked for in a file of this name, in whatever folder it is. */
export function mayHoldKeys(name: string): boolean {
  if (name.startsWith(".")) return isKeyFile(name);
  return PEM_FILE.test(name) || (OTHER_FILE.test(name) && !/example|sample|template/.test(name));
}

const escapeForPattern = (text: string): string => text.replace(/[^\w]/g, "\\$&");
const isPlain = (value: string): boolean => PLAIN_WORD.test(value) || PATH.test(value);
const countMatches = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0;

const toUpperSnakeCase = (name: string): string =>
  name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/\W/g, "_")
    .toUpperCase();
const isSecretName = (name: string): boolean =>
  SECRET_NAME.test(toUpperSnakeCase(name)) && !DESCRIPTIVE_NAME.test(toUpperSnakeCase(name));

/** Whether a value looks generated, as `sk_live_4eC39HqLyjWD` does and `claude-sonnet-4-5-20250929` doesn't. */
function looksRandom(value: string): boolean {
  if (value.length < MIN_RANDOM_CHARS || /\s/.test(value)) return false;
  // A name with a year in it, such as "mycompanyassets2024", is no key.
  const runs = (value.match(/[a-z\d]{16,}/gi) ?? []).filter((run) => !/^[a-z]+20\d\d[a-z]*$/.test(run));
  return (
    TOKEN_PREFIX.test(value) ||
    runs.some((run) => /[a-z]/i.test(run) && (countMatches(run, /\d/g) > 2 || run.length >= 32)) ||
    countMatches(value, /\d[a-z]/gi) >= 3 ||
    countMatches(value, /[a-z][A-Z]/g) >= 5
  );
}

/** Yields a secret. A short or common one, such as "postgres", is redacted only after the pattern `label`. */
function* findPassword(name: string, value: string, label: string): Generator<Secret> {
  if (value.length < MIN_LABELLED_CHARS || isPlain(value)) return;
  if (value.length >= MIN_UNLABELLED_CHARS && !isWordLike(value)) return yield [name, value];
  yield [name, value, new RegExp(`${label}$`)];
  const isChosen = value.length >= MIN_OWN_WORD_CHARS && !STOCK_PASSWORD.test(value);
  if (isChosen && /PASS|PWD|SECRET|TOKEN|API_?KEY|UR[LI]$/i.test(name)) yield [name, value];
}

const assignmentPattern = (name: string): string => `${escapeForPattern(name)}[\\\\"']*\\s*[=:]\\s*[\\\\"'\`]*`;

function* scanUrl(name: string, url: string): Generator<Secret> {
  // The URL class would percent-encode the password, which must be kept as the file spells it to be found in output.
  const [, user = "", secret, rest = ""] = /:\/\/(?:([^:/@]*)(?::(?!\d+[/?])(.*))?@)?[^/?]*(.*)/.exec(url) ?? [];
  if (looksRandom(user)) yield [name, user];
  if (secret) {
    const decoded = new URLSearchParams(`v=${secret.replace(/[+&]/g, encodeURIComponent)}`).get("v") ?? secret;
    for (const form of new Set([secret, decoded])) yield* findPassword(name, form, `//${escapeForPattern(user)}:`);
  }
  const [path = "", query = ""] = rest.split("?");
  // A webhook's key is a segment of its URL.
  for (const step of path.split("/")) if (step.length >= 20 && looksRandom(step)) yield [name, step];
  yield* scanPairs(name, query);
}

/** Finds secrets in a query, or in a connection string such as `Server=db;Password=x`. */
function* scanPairs(name: string, text: string): Generator<Secret> {
  for (const [, key = "", value = ""] of text.matchAll(/(?:^|[;& ])([\w-]+)=([^;& ]+)/g)) {
    if (isSecretName(key)) yield* findPassword(name, value, assignmentPattern(key));
  }
}

function* scanSetting(name: string, value: string): Generator<Secret> {
  // `findSecrets` handles private keys, and `scanLine` handles URLs.
  if (value.includes("-----BEGIN") || /^[\w+.:-]+:\/\//.test(value)) return;
  for (const [, key = "", inner = ""] of value.matchAll(/"([\w-]+)"\s*:\s*"([^"]+)"/g)) yield* scanSetting(key, inner);
  const inside = [...scanPairs(name, value)];
  yield* inside;
  // Output is read line by line, so each line of a value is a secret by itself.
  for (const line of value.split("\n").map((part) => part.trim())) {
    // A descriptive name, such as `API_KEY_BACKEND`, still counts if its value mixes letters and digits like a key.
    const isKey =
      isSecretName(name) || (SECRET_NAME.test(toUpperSnakeCase(name)) && /^(?=\w{10,}$)(.*?[a-z]\d){2}/i.test(line));
    if (isKey) yield* findPassword(name, line, assignmentPattern(name));
    else if (inside.length > 0 || VERSION_NAME.test(name) || /^[[{]/.test(line) || isPlain(line)) continue;
    for (const word of line.split(/[\s,]+/))
      if (looksRandom(word) && !/\.[a-z]{2,}(:\d+)?$/.test(word)) yield [name, word];
  }
}

/** Returns a value as the file spells it. A parser would stop at a `#` or an escaped quote, but `cat` prints those. */
const parseRawValue = (text: string): string =>
  /^(["'`])((?:\\.|.)*?)\1/.exec(text)?.[2] ?? text.replace(/\s+#.*|^["'`]/g, "");

/** Scans a value as a shell would read it, dropping the backslash of an escape and taking `$x` for a variable. */
function* scanShellValue(name: string, text: string): Generator<Secret> {
  if (text.startsWith("'") || text.includes("${") || !/[$\\]/.test(text)) return;
  const parts = parseRawValue(text).split(/(?<!\\)\$(?:[a-z_]\w*|[\d$@*#?!-])/i);
  for (const part of parts.map((one) => one.replace(/\\(["$`\\])/g, "$1"))) {
    if (parts.length === 1 || (part.length >= MIN_UNLABELLED_CHARS && !isWordLike(part)))
      yield* scanSetting(name, part);
  }
}

function* scanLine(file: string, line: string): Generator<Secret> {
  const [, setting, value] = SETTING.exec(line) ?? [];
  // A comment with no `=`, such as "# API key: see the dashboard", is prose, so "key" is not taken as a setting's name.
  const name = setting === undefined || /^#[^=]*$/.test(line) ? file : setting;
  for (const [url] of line.matchAll(URLS)) yield* scanUrl(name, url);
  // In .git/config these settings hold branch names, paths and key ids, which can look random but aren't secret.
  const isGitNoise = /^config/.test(file) && /^(merge|fetch|signingkey|path|worktree|.*-base)$/i.test(name);
  if (value !== undefined && !isGitNoise)
    yield* [...scanSetting(name, parseRawValue(value)), ...scanShellValue(name, value)];
  if (file === ".netrc") yield* findPassword(file, /\bpassword\s+"?([^\s"]+)/.exec(line)?.[1] ?? "", 'password\\s+"?');
  if (file === ".pgpass") {
    const [, user = "", secret = ""] = /^(?:[^:]*:){3}([^:]*):(.*)/.exec(line) ?? [];
    yield* findPassword(file, secret, `:${escapeForPattern(user)}:`);
  }
}

/** Finds the secrets in the text of the key file at `path`. Each is named after its variable, or after the file. */
export function findSecrets(path: string, text: string): Secret[] {
  const file = basename(path).toLowerCase();
  if (/\.pub$|^(known_hosts|authorized_keys)/.test(file)) return [];
  const keyLines = [...text.matchAll(PEM_BODY)].flatMap(([, body = ""]) => body.split(/\s|\\+[nr]/));
  const variables = /^\.(env|dev\.vars)|\.env$/.test(file) ? Object.entries(parseEnv(text)) : [];
  const lines = PEM_FILE.test(file) ? [] : text.split(/\r\n?|\n/);
  // Some files, such as Rails's master.key, hold a key and nothing else.
  const bareKeys = /^\s*[\w+/.-]+=*\s*$/.test(text) && looksRandom(text.trim()) ? [text.trim()] : [];
  const found: Secret[] = [
    ...bareKeys.map((key): Secret => [file, key]),
    ...keyLines.filter((line) => /^[\w+/=]{8,}$/.test(line)).map((line): Secret => ["PRIVATE_KEY", line]),
    ...variables.flatMap(([name, value = ""]) => (/^[\w.-]+$/.test(name) ? [...scanSetting(name, value)] : [])),
    ...lines.flatMap((line) => [...scanLine(file, line.trim())]),
  ];
  // A word that a non-secret variable holds too, as in DB_USER=shop and DB_PASS=shop, is redacted only after its name.
  const plainWords = new Set(
    variables.flatMap(([name, value = ""]) =>
      isSecretName(name) ? [] : value.replace(/:[^:/]*@/, "@").split(/[^\w-]/),
    ),
  );
  return found
    .filter(([, value, label]) => label || !isWordLike(value) || !plainWords.has(value))
    .map(([name, ...rest]) => [name.replace(/^\W+|[^\w.-]/g, "").slice(0, 80) || "key", ...rest]);
}
