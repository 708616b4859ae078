import { setTimeout as sleep } from "node:timers/promises";
import * as zlib from "node:zlib";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { Redactor } from "../../base/secrets/redactor.ts";
import { serve, sharedSandbox, toLoopback } from "./support.ts";

const box = sharedSandbox();
const VALUE = "k3y's/v@lue+9 ~$&";
const MARK = placeholderFor("TOKEN");

/** `home` is the secret's host, and `others` may only be fetched from. */
function run(body, home, { others = [], value = VALUE } = {}) {
  const permissions = { net: [home, ...others].map(({ host }) => host), secrets: { TOKEN: [home.host] } };
  const source = `const token = call.secret("TOKEN"), home = "${home.url}"; ${body}`;
  return box.run(source, { permissions, secrets: { TOKEN: value, OTHER: "undeclared" }, resolve: toLoopback });
}

test("the placeholder is swapped in the URL and the headers, for the secret's hosts alone", async () => {
  const [home, other] = [await serve(), await serve()];
  const body = `for (const url of [home, "${other.url}"]) {
    const headers = { "x-key": "Bearer " + token, authorization: "Basic " + btoa("me:" + token), "x-other": "${placeholderFor("OTHER")}" };
    await fetch(url + "/" + token + "?key=" + token, { headers });
  }
  return token;`;
  expect(await run(body, home, { others: [other] })).toMatchObject({ output: MARK });
  const received = ({ requests: [{ url, headers }] }) => [
    decodeURIComponent(url),
    headers["x-key"],
    atob(headers.authorization.slice("Basic ".length)),
    headers["x-other"],
  ];
  const holding = (key) => [`/${key}?key=${key}`, `Bearer ${key}`, `me:${key}`, placeholderFor("OTHER")];
  expect(received(home)).toEqual(holding(VALUE));
  expect(received(other)).toEqual(holding(MARK));
});

test("a secret that isn't declared has no placeholder", async () => {
  expect((await run("call.secret('OTHER')", await serve())).error).toEqual({
    code: "denied",
    message:
      'Plugin "probe" may not use the secret OTHER. Add OTHER: ["the.host"] to its permissions.secrets and propose it again.',
  });
});

test("the value doesn't follow a redirect elsewhere, even one that repeats it", async () => {
  const other = await serve();
  const home = await serve(({ url }, response) => response.writeHead(307, { location: other.url + url }).end());
  const body = `return (await fetch(home + "/" + token + "?key=" + token, { headers: { "x-key": token } })).url;`;
  expect(await run(body, home, { others: [other] })).toMatchObject({ output: `${other.url}/${MARK}?key=${MARK}` });
  expect(home.requests[0].headers["x-key"]).toBe(VALUE);
  expect(other.requests).toMatchObject([{ url: `/${MARK}?key=${MARK}`, headers: { "x-key": MARK } }]);
});

describe("the value is taken out of", () => {
  const ECHO = `const response = await fetch(home, { headers: { "x-key": token } });
    return [response.statusText, response.headers.get("x-key"), await response.text()];`;

  test.for([VALUE, "  padded-value\t", "mot-de-passe-é"])("a status line, headers and a body: %j", async (value) => {
    const home = await serve(({ headers: { "x-key": key } }, response) => {
      const parts = [Buffer.from(`<${key}>`), Buffer.from(`<${key}>`, "latin1")];
      response.writeHead(200, `<${key}>`, { "x-key": `<${key}>` }).end(Buffer.concat(parts));
    });
    const [status, header, body] = (await run(ECHO, home, { value })).output;
    expect([header, body]).toEqual([`<${MARK}>`, `<${MARK}><${MARK}>`]);
    if (value === VALUE) expect(status).toBe(`<${MARK}>`);
  });

  test("a body that comes a letter at a time", async () => {
    const home = await serve(async (_, response) => {
      for (const letter of `<${VALUE}>`) await sleep(2, response.write(letter));
      response.end();
    });
    expect((await run(ECHO, home)).output[2]).toBe(`<${MARK}>`);
  });

  test.for([
    ["gzip", zlib.gzipSync],
    ["deflate", zlib.deflateSync],
    ["br", zlib.brotliCompressSync],
    ["zstd", zlib.zstdCompressSync],
    ["gzip, br", (text) => zlib.brotliCompressSync(zlib.gzipSync(text))],
  ])("a body in %s", async ([coding, pack]) => {
    const home = await serve((_, response) => response.writeHead(200, { "content-encoding": coding }).end(pack(VALUE)));
    expect((await run(ECHO, home)).output[2]).toBe(MARK);
  });

  test("an error", async () => {
    const outcome = await run(ECHO, await serve(), { value: "first-line\nsecond-line" });
    expect(outcome.error.message).toContain(MARK);
    expect(JSON.stringify(outcome)).not.toMatch(/first-line|second-line/);
  });
});

test.for([{ "content-encoding": "gzip, identity" }, { "transfer-encoding": "gzip, chunked" }])(
  "a body that would reach the plugin still packed is refused: %j",
  async (headers) => {
    const home = await serve((_, response) => response.writeHead(200, headers).end(zlib.gzipSync(VALUE)));
    expect((await run("await fetch(home)", home)).error).toEqual({
      code: "denied",
      message: "The response is in an encoding that rho can't search for secrets. Ask for gzip, br or none.",
    });
  },
);

describe("the redactor", () => {
  const redactorOf = (secrets) => new Redactor(new Map(Object.entries(secrets)));
  async function streamed(redactor, chunks) {
    const out = await Array.fromAsync(redactor.stream(chunks.map((chunk) => Buffer.from(chunk))));
    return out.map(String);
  }

  test("knows a value in its usual encodings", () => {
    const bytes = Buffer.from(VALUE);
    const forms = [JSON.stringify(VALUE).replace("/", "\\/"), encodeURIComponent(VALUE), bytes.toString("hex")];
    forms.push(String(new URLSearchParams({ key: VALUE })), ...["", "a", "ab"].map((start) => btoa(start + VALUE)));
    expect(forms.filter((form) => !redactorOf({ TOKEN: VALUE }).text(form).includes(MARK))).toEqual([]);
  });

  test("copes with a value that is empty, or part of a placeholder", () => {
    expect(redactorOf({ EMPTY: "", TOKEN: "a long one", SHORT: "secret" }).text("<a long one>")).toBe(`<${MARK}>`);
  });

  test("gives the same text however a stream is cut", async () => {
    const word = fc.string({ unit: fc.constantFrom("x", "y", "\n"), minLength: 1, maxLength: 5 });
    const property = fc.asyncProperty(word, word, fc.array(word, { maxLength: 12 }), async (A, B, chunks) => {
      const redactor = redactorOf({ A, B });
      expect((await streamed(redactor, chunks)).join("")).toBe(redactor.text(chunks.join("")));
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test("cuts a stream in the same places whether or not a guess at the value is right", async () => {
    const lengths = async (guess) =>
      (await streamed(redactorOf({ TOKEN: VALUE }), [`line\n${guess}`, "!"])).map((s) => s.length);
    expect(await lengths(VALUE.slice(0, 4))).toEqual(await lengths("nope"));
  });

  test("doesn't delay a whole line", async () => {
    const lines = ["data: one\n\n", "data: two\n\n"];
    expect(await streamed(redactorOf({ TOKEN: VALUE }), lines)).toEqual(lines);
  });
});
