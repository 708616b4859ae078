import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Checker } from "../../sandbox/compile/check.ts";
import { Imports } from "../../sandbox/compile/imports.ts";
import { snapshotOf } from "../support/sandbox.ts";
import { startComparison } from "./compare.ts";

// Each function in habits/ is a tool's body, written as one would for Node. It must pass the check that a proposal
// passes, and give the same in a plugin as in Node.

const files = {
  "src/index.ts": "// TODO: split\r\nexport {};\n",
  "src/lib/a.js": "let a; // FIXME naïve\n",
  "src/lib/copy of a.js": "let a; // FIXME naïve\n",
  "src/lib/a.test.ts": "// TODO: not listed\n",
  "logs/app.jsonl": Array.from({ length: 5000 }, (_, id) => `${JSON.stringify({ id, level: "info" })}\n`).join(""),
  "data/sales.csv": '\ufeffregion,amount,note\r\nnorth,1200.5,"a, b"\r\nsouth,3,\r\nnorth,4,c\r\n',
  "data/example.env": "# comment\nA=1\nexport B=\"two\\nlines\" # why\nC='#kept'\nEMPTY=\n",
  "data/dot.png": Buffer.from("iVBORw0KGgoAAAANSUhEUgAAAAEAAAACCAYAAAA=", "base64"),
};

const routes = {
  "/items"(_, response, query) {
    const page = Number(query.get("page"));
    if (page < 3) response.setHeader("link", `</items?page=${page + 1}>; rel="next"`);
    response.end(JSON.stringify([{ id: page }]));
  },
  "/flaky": (_, response, query) =>
    response.writeHead(query.get("attempt") < 2 ? 429 : 200, { "retry-after": 0 }).end("ok"),
  "/echo": async (request, response) =>
    response.end(JSON.stringify({ headers: request.headers, text: await text(request) })),
  "/events": (_, response) => response.write('data: {"a":1}\n\ndata: {"b"', () => response.end(':"é"}\n\n')),
  "/latin": (_, response) =>
    response.setHeader("content-type", 'Text/HTML; Charset="ISO-8859-1"').end("<title>Café</title>", "latin1"),
  "/silent": () => {},
};
const server = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, "http://server");
  routes[pathname](request, response, searchParams);
});
const checker = new Checker();

beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
afterAll(async () => {
  server.close().closeAllConnections();
  await checker[Symbol.asyncDispose]();
});

const expectSame = startComparison({ files, origins: () => ({ server: `http://127.0.0.1:${server.address().port}` }) });

describe.each(["files", "network", "data"])("%s", (topic) => {
  const url = new URL(`habits/${topic}.ts`, import.meta.url);
  const source = readFileSync(url, "utf8");
  const names = Array.from(source.matchAll(/^export (?:async )?function (\w+)/gm), ([, name]) => name);

  test("passes the check", async () => {
    expect((await checker.check(new Imports(snapshotOf("habits", { "habits.ts": source })))).faults).toEqual([]);
  });

  test.each(names)("%s", (name) =>
    expectSame({ url: url.href, name }, { imports: source, body: `return ${name}(input, call);` }),
  );
});
