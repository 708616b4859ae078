import { generateKeyPairSync } from "node:crypto";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { DeltaRedactor } from "../../agent/loop/deltas.ts";
import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { Redactor } from "../../base/secrets/redactor.ts";
import { findSecrets } from "../../sandbox/secrets/key-values.ts";

const redactorFor = (path, text) => new Redactor(findSecrets(path, text));
const { privateKey: PEM } = generateKeyPairSync("ec", {
  namedCurve: "P-256",
  privateKeyEncoding: { type: "pkcs8", format: "pem" },
  publicKeyEncoding: { type: "spki", format: "pem" },
});
const PEM_LINES = PEM.split("\n").slice(1, -2);

test.each([
  [".env", "API_KEY=abc123def456\r\nB=1\r\n", ["abc123def456"]],
  [".env", "\uFEFFexport TOKEN='two words-9' # why", ["two words-9"]],
  [".env", 'DB_PASS = "p#ss\\"w0rd$x"', ['p#ss\\"w0rd$x']],
  [".env", "SMTP_PASSWORD=abc#123xyz", ["abc#123xyz"]],
  [".env", "DB_PASSWORD=swordfish", ["swordfish"]],
  [".env", "API_KEY_BACKEND=abc123def4\nAWS_SECRET=/wJalrXUtnFEMI/bPxRfiCY", ["abc123def4", "/wJalrXUtnFEMI/bPxRfiCY"]],
  [".env", "# OLD_KEY=retired-key-77", ["retired-key-77"]],
  [".env", "STRIPE=sk_live_abcdefghijklmnop\nX=Zq8vN2mK9pL4xR7t", ["sk_live_abcdefghijklmnop", "Zq8vN2mK9pL4xR7t"]],
  [".env", "AWS_ACCESS_KEY_ID=AKIAIOSFODNN7EXAMPLE", ["AKIAIOSFODNN7EXAMPLE"]],
  [".env", "DATABASE_URL=postgres://app:s3cr%40t-pw@db:5432/app", ["s3cr%40t-pw", "s3cr@t-pw"]],
  [".env", "REDIS_URL=redis://:r3dis-pass@cache", ["r3dis-pass"]],
  [".env", "HOOK=https://hooks.example.com/T0/a1b2c3d4e5f6g7h8i9j0k1", ["a1b2c3d4e5f6g7h8i9j0k1"]],
  [".env", 'DB="Server=db;Password=Tr0ub4dor;Port=1"', ["Tr0ub4dor"]],
  [".env", 'SECRET="first-line-1\nsecond-line-2"', ["first-line-1", "second-line-2"]],
  [".env.local", `SIGNER="${PEM}"`, PEM_LINES],
  [".env", `SIGNER=${JSON.stringify(PEM)}`, PEM_LINES],
  ["deploy/prod.env", "TOKEN=prod-token-1", ["prod-token-1"]],
  [".envrc", "use node\nexport GH_TOKEN=gh-token-12", ["gh-token-12"]],
  [".npmrc", "//registry.example.com/:_authToken=npm-token-1", ["npm-token-1"]],
  [".netrc", "machine example.com login me password n3trc-pass", ["n3trc-pass"]],
  [".pgpass", "db:5432:app:me:pgpass-123", ["pgpass-123"]],
  [".aws/credentials", "[default]\naws_secret_access_key = wJalr/K7MDENG+bPx", ["wJalr/K7MDENG+bPx"]],
  [".git/config", '[remote "origin"]\n\turl = https://me:git-token-1@example.com/a.git', ["git-token-1"]],
  ["secrets.json", '{\n  "apiKey": "json-key-123",\n  "port": 80\n}', ["json-key-123"]],
  ["config/master.key", "0f3a9c1e5b7d2468ace013579bdf2468\n", ["0f3a9c1e5b7d2468ace013579bdf2468"]],
  ["tls/server.key", PEM, PEM_LINES],
])("the keys in %s are found, case %#", (path, text, keys) => {
  const redactor = redactorFor(path, text);
  for (const key of keys) {
    expect(redactor.text(text)).not.toContain(key);
    expect(redactor.text(`it is ${key}.`)).toMatch(/^it is rho-secret-\S+\.$/);
  }
});

test("plain settings stay as they are, and a password that is a common word goes only after its name", () => {
  const plain = `PORT=3000
DEBUG=true
NODE_ENV=development
HOST=localhost
API_URL=https://api.example.com/v1/users
MODEL=claude-sonnet-4-5-20250929
TOKEN_TTL=86400000
MAX_TOKENS=100000
USE_AUTH=false
KEY_PATH=/etc/ssl/private/server.key
SORT_KEY=created_at_descending
ACCESS_TOKEN_EXPIRE_MINUTES=11520
KEY_SIZE=2048
TOKEN_ENDPOINT=/oauth2/token
AUTH_SUCCESS=\${BASE}/api/v1/auth
AUTH_PASSWORD_RESET_TOKEN_TABLE=password_reset_tokens
TOKENIZER=cl100k_base
KEYSPACE=analytics_prod
GOOGLE_APPLICATION_CREDENTIALS=config/service-account.json
GIT_SHA=9a34acf03cb818ff3f8bc40e44176e277a25cbb9
DB_NAME=myapplication2024
API_KEY=
OTHER_KEY=\${API_KEY}
TZ=America/Los_Angeles
DB_USER=bookstore
# API key: see the dashboard
`;
  const passwords = "DB_PASSWORD=bookstore\nPGPASSWORD=postgres\nURL=postgres://postgres:postgres@db/x";
  const redactor = redactorFor(".env", plain + passwords);
  const output = `${plain}image: postgres, in the bookstore on 3000: true`;
  expect(redactor.text(output)).toBe(output);
  expect(redactor.text(passwords).replace(/rho-secret-\w+-\w+/g, "*")).toBe(
    "DB_PASSWORD=*\nPGPASSWORD=*\nURL=postgres://postgres:*@db/x",
  );
});

test("a streamed reply loses its secrets and keeps its longer words, however it is cut", async () => {
  const secrets = { PW: "postgres", A: "sk-one-12345-sk", B: "sk-two-67890" };
  const redactor = new Redactor(Object.entries(secrets));
  const options = { redact: (text) => redactor.text(text), unfinishedSecretAt: (text) => redactor.unfinishedAt(text) };
  const text = `See postgresql.conf, ${secrets.A} and postgres`;
  const property = fc.asyncProperty(fc.array(fc.nat(text.length), { maxLength: 20 }), async (places) => {
    const cuts = [0, ...places.toSorted((a, b) => a - b)];
    const deltas = [];
    const stream = new DeltaRedactor(options, (delta) => deltas.push(delta));
    for (const [index, from] of cuts.entries()) stream.write("agent.delta", text.slice(from, cuts[index + 1]));
    stream.flush();
    expect(deltas.map((delta) => delta.text).join("")).toBe(
      `See postgresql.conf, ${placeholderFor("A")} and ${placeholderFor("PW")}`,
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a message with no secret is not copied, and one is cleaned wherever a secret hides", () => {
  const secret = "abc123def456";
  const redactor = new Redactor([["KEY", secret]]);
  const plain = { input: { list: [1, null, { text: "hello" }] } };
  expect(redactor.json(plain)).toBe(plain);
  for (const input of [[[secret]], { [secret]: 1 }, new URL(`http://localhost/${secret}`)]) {
    expect(JSON.stringify(redactor.json({ input }))).not.toContain(secret);
  }
});
