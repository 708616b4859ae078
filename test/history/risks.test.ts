import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { diffGrants } from "../../generations/review/grants.ts";
import { markRisks } from "../../generations/review/risks.ts";
import { limitAgentCode } from "../../generations/trial/reach.ts";
import { DEFAULT_LIMITS } from "../../sandbox/limits.ts";
import { parsePermissions } from "../../sandbox/permissions.ts";
import { writeFiles } from "../support/scratch.ts";

const { privateKey, publicKey } = generateKeyPairSync("ed25519");
const KEY = privateKey.export({ type: "pkcs8", format: "pem" });
const KEYS = {
  "data/signing.pem": KEY,
  "backup/old.txt": `The key:\n${KEY}`,
  "cloud/project-1234.json": JSON.stringify({ private_key: KEY }),
  "android/release.jks": "binary",
  "config/secrets.yaml": "token: abc",
};
const OTHERS = {
  "certs/ca.pem": publicKey.export({ type: "spki", format: "pem" }),
  "certs/how.txt": "A key starts with -----BEGIN PRIVATE KEY----- and ends with -----END PRIVATE KEY-----",
  "src/key.test.ts": `const key = \`${KEY}\`;`,
  "docs/guide.md": "# Guide",
  "tools/release.sh": "echo",
  "out/report.json": "{}",
  "coverage/sorter.js": "",
  ".prettierrc": "{}",
  "AGENTS.md": "No plugin can write this.",
};
const root = mkdtempSync(join(tmpdir(), "rho-risks-"));
writeFiles(root, { ...KEYS, ...OTHERS });
afterAll(() => rmSync(root, { recursive: true }));

function declare({ gates = [], events = [], ...permissions }) {
  const declaration = {
    permissions: parsePermissions(permissions, (entry, why) => expect.fail(`${entry} ${why}`)),
    limits: DEFAULT_LIMITS,
    tools: [],
    gates: gates.map((tool) => ({ tools: [tool] })),
    subscriptions: events.map((type) => ({ type })),
  };
  return new Map([["demo", declaration]]);
}

const mark = (added, kept = {}) => markRisks(diffGrants("demo", declare(kept), declare({ ...kept, ...added })), root);

const [SENDS, DESTROYS, RUNS] = ["sends data out", "destroys", "runs later"];
const API = "api.example.com";

test.for([
  [{ exec: ["git"] }, []],
  [{ exec: ["git"], write: ["out/**"] }, []],
  [{ exec: ["git"], net: [API] }, [SENDS]],
  [{ read: ["docs/**", "src/**", "certs/**", "certs/ca.pem", ".prettierrc", ".github/**"] }, []],
  ...Object.keys(KEYS).map((path) => [{ read: [path] }, [SENDS]]),
  ...["data/**", "**", "**/*.json", "new/*.pem", ".env*", "[.]env", ".*", ".git/**", "{a,id_rsa}"].map((glob) => [
    { read: [glob] },
    [SENDS],
  ]),
  [{ write: ["out/**", "coverage/**", "notes/*.md", "REPORT.md", "A*.md"] }, []],
  [{ write: ["docs/**"] }, [DESTROYS]],
  [{ write: ["**/*.csv"] }, [DESTROYS]],
  ...["package.json", "*.json", "api/Makefile", ".github/**", ".vscode/tasks.json", "lib/**", "gen/*.py"].map(
    (glob) => [{ write: [glob] }, [RUNS]],
  ),
  [{ write: ["tools/**"] }, [DESTROYS, RUNS]],
  [{ net: ["localhost:5432"], read: ["docs/**"] }, [DESTROYS]],
  [{ net: ["GET localhost:3000/**"], read: ["**/*.md"], exec: ["git"], secrets: { TOKEN: ["localhost:3000"] } }, []],
  [{ net: ["POST 127.0.0.1:3000/jobs"] }, [DESTROYS]],
  [{ net: [`GET ${API}`] }, []],
  [{ net: [`GET ${API}`], read: ["docs/**"] }, [SENDS]],
  [{ net: ["GET *.example.com"] }, [SENDS]],
  [{ net: [`POST ${API}`] }, [SENDS]],
  [{ net: [`DELETE ${API}`] }, [SENDS, DESTROYS]],
  [{ net: [`GET ${API}`], secrets: { TOKEN: [API] } }, [SENDS]],
  [{ net: ["10.0.0.5"] }, [SENDS, DESTROYS]],
  [{ net: [API], secrets: { TOKEN: [API] } }, [SENDS, DESTROYS]],
  [{ secretValues: ["TOKEN"] }, [SENDS]],
  [{ gates: ["*"], events: ["tool.start"] }, []],
  [{ events: ["generation.activated"], write: ["out/**"] }, [RUNS]],
  [{ tools: ["grep"] }, []],
  [{ tools: ["web_fetch"] }, [SENDS]],
  [{ tools: ["edit"] }, [DESTROYS, RUNS]],
  [{ tools: ["deploy"] }, [SENDS, DESTROYS]],
])("%j brings %j", ([permissions, dangers]) => {
  expect(mark(permissions).dangers).toEqual(dangers);
});

test("the mark goes on the permission that completes a danger, and says why", () => {
  const [read, net] = [{ read: ["docs/**"] }, { net: [API] }];
  const onHost = { [`reach ${API} over the network`]: "sends data out: it can send the files that it reads there" };
  expect(mark({ ...read, ...net }).risks).toEqual(onHost);
  expect(mark(net, read).risks).toEqual(onHost);
  expect(mark(read, net).risks).toEqual({ "read docs/**": `sends data out: it can send these files to ${API}` });
  expect(mark({ exec: ["git"] }, net).dangers).toEqual([SENDS]);
  expect(mark({ gates: ["bash"] }, net).dangers).toEqual([SENDS, RUNS]);
  expect(mark(net, { write: ["lib/**"] })).toMatchObject({ dangers: [SENDS, RUNS], riskyPairs: [expect.any(String)] });
  expect(mark({}, { ...read, ...net })).toEqual({
    risks: {},
    dangers: [],
    endangered: [],
    riskyPairs: [expect.any(String)],
  });
  expect(mark({ read: ["data/**"], write: ["docs/**"] }).risks).toEqual({
    "read data/**": "sends data out: it can read the key in data/signing.pem, and return it",
    "write docs/**": "destroys: it can overwrite or delete docs/guide.md",
  });
});

test("the agent's code reaches no file with a key, whatever its name", () => {
  const paths = [...Object.keys({ ...KEYS, ...OTHERS }), ".env", "data", "out/new.pem"];
  expect(paths.filter(limitAgentCode(root))).toEqual([...Object.keys(OTHERS), "data", "out/new.pem"]);
});
