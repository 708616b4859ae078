// Every request here is for a server of the test's own. Names are resolved by the test, to that server's address.
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { Hosts } from "../../capabilities/shell/hosts.ts";
import { MAX_BODY_BYTES } from "../../capabilities/web/download.ts";
import { toMarkdown } from "../../capabilities/web/markdown.ts";
import { parseResults } from "../../capabilities/web/results.ts";
import { web } from "../../capabilities/web/web.ts";
import { startKernel } from "../agent/support.ts";
import { scratchFolder } from "../setup/files.ts";
import { failure, open, PNG, serve } from "./support.ts";

const page =
  (type, body, status = 200, headers = {}) =>
  (response) =>
    response.writeHead(status, { "content-type": type, ...headers }).end(body);
const redirect = (location) => (response) => response.writeHead(302, { location }).end();
const site = (pages) => serve((request, response) => pages[request.url.split("?")[0]](response, request));

async function start(allow, answer = undefined, hosts = new Hosts(scratchFolder())) {
  const resolve = vi.fn(async () => [{ address: "127.0.0.1", family: 4 }]);
  const ask = vi.fn(async () => answer);
  const t = await startKernel(web({ allow, hosts, resolve, env: {} }));
  onTestFinished(() => t[Symbol.asyncDispose]());
  return {
    resolve,
    ask,
    hosts,
    fetch: (url, more = {}, signal = undefined) => t.ctx.call("web_fetch", { url, ...more }, { ask, signal }),
  };
}

test("a page becomes Markdown", () => {
  const html = `<!doctype html><html><head><title>A &amp; B</title><base href="/docs/"><style>p{}</style></head><body>
    <nav><a href="/">Home</a></nav><script>alert(1)</script><p hidden>unseen</p>
    <h2>Use</h2><p>Call snake_case, <a href="next">next</a> <a href="javascript:x()">now</a> <img alt="dot" src="data:,x">
    <ul><li>one<li>two</ul><pre class="language-js">a &lt; b\n\`\`\`\n</pre>
    <table><thead><tr><th>key<th>does<tbody><tr><td><code>a|b</code><td><tr><td>c<td>d</table>`;
  expect(toMarkdown({ html, url: "https://docs.test/a/b" }).split("\n\n")).toEqual([
    "# A & B",
    "## Use",
    "Call snake_case, [next](https://docs.test/docs/next) now dot",
    "-   one\n-   two",
    "````js\na < b\n```\n````",
    "| key | does |\n| --- | --- |\n| `a\\|b` |  |\n| c | d |",
  ]);
});

test("web_fetch gives pages, text and pictures, and says what it can't", async () => {
  const { url, host, requests } = await site({
    "/a": redirect("/b"),
    "/b": page("text/html; charset=iso-8859-1", Buffer.from("<h1>Café</h1>", "latin1")),
    "/json": page("application/json", '\uFEFF{"a":"<b>"}'),
    "/png": page("application/octet-stream", PNG),
    "/pdf": page("application/pdf", "%PDF-1.7"),
    "/gone": page("text/plain", "No such page", 404),
    "/loop": redirect("/loop"),
    "/deep": (response) =>
      page("text/html", "<b><i>x".repeat(100_000))(response).on("finish", () => setTimeout(() => late.abort(), 100)),
    "/most": page("text/plain", gzipSync("x".repeat(MAX_BODY_BYTES)), 200, { "content-encoding": "gzip" }),
    "/bomb": page("text/plain", gzipSync("x".repeat(MAX_BODY_BYTES + 1)), 200, { "content-encoding": "gzip" }),
    "/cut": (response) => response.writeHead(200).write("x", () => response.destroy()),
    "/held": () => stop.abort(),
  });
  const [stop, late] = [new AbortController(), new AbortController()];
  const { fetch } = await start([host]);
  expect((await fetch(`${url}/a#part`)).output).toBe(`[Redirected to ${url}/b]\n\n# Café`);
  expect((await fetch(`${url}/b#part`, { raw: true })).output).toBe("<h1>Café</h1>");
  expect((await fetch(`${url}/json`)).output).toBe('{"a":"<b>"}');
  expect((await fetch(`${url}/png`)).output.pictures).toEqual([
    { mimeType: "image/png", data: PNG.toString("base64") },
  ]);
  expect((await fetch(`${url}/most`)).output).toHaveLength(MAX_BODY_BYTES);
  for (const [path, code, message] of [
    ["/pdf", "tool_error", "1 KB of application/pdf"],
    ["/gone", "tool_error", "status 404. No such page"],
    ["/loop", "tool_error", "more than 20 times"],
    ["/bomb", "too_large", "5 MB"],
    ["/cut", "tool_error", "can't be fetched"],
  ]) {
    expect(await fetch(url + path)).toEqual(failure(code, message));
  }
  expect(await fetch(`${url}/held`, {}, stop.signal)).toEqual(failure("cancelled"));
  // This page is slow to convert, so no timer would fire meanwhile if the main thread converted it.
  expect(await fetch(`${url}/deep`, {}, late.signal)).toEqual(failure("cancelled"));
  expect(await fetch("not a URL")).toEqual(failure("invalid_input"));
  expect(requests[0].headers["user-agent"]).toMatch(/^rho\/\d/);
});

test("a private address needs its own entry in the settings, however it is spelt or reached", async () => {
  const closed = await site({ "/": page("text/plain", "inside") });
  const door = await site({
    "/in": redirect(closed.url),
    "/named": redirect(`http://docs.test:${closed.port}`),
    "/data": redirect("data:,x"),
  });
  const t = await start(["*", door.host], true);
  t.hosts.allow([closed.host]);
  const spellings = ["127.0.0.1", "2130706433", "[::ffff:127.0.0.1]", "localhost", "docs.test"];
  for (const url of [
    ...spellings.map((host) => `http://${host}:${closed.port}`),
    `${door.url}/in`,
    `${door.url}/named`,
  ])
    expect([url, await t.fetch(url)]).toEqual([url, failure("denied", `:${closed.port}" to web.allow`)]);
  for (const url of [`${door.url}/data`, `http://me:pw@${door.host}/in`])
    expect(await t.fetch(url)).toEqual(failure("denied"));
  expect([closed.requests, t.ask.mock.calls]).toEqual([[], []]);
  const local = await start([`localhost:${closed.port}`]);
  expect((await local.fetch(`http://localhost:${closed.port}`)).output).toBe("inside");
});

test("a person is asked about each new host before its name is looked up, and a yes is kept", async () => {
  const { host, port } = await site({
    "/": page("text/plain", "hello"),
    "/on": (response) => redirect(`http://other.test:${port}`)(response),
  });
  const url = `http://docs.test:${port}/?q=data`;
  const [nobody, no, yes] = [await start([host]), await start([host], false), await start([host], true)];
  expect(await nobody.fetch(url)).toEqual(failure("needs_approval", "rho hosts allow docs.test"));
  expect(await no.fetch(url)).toEqual(failure("denied", "A person refused"));
  expect([...nobody.resolve.mock.calls, ...no.resolve.mock.calls]).toEqual([]);
  expect((await Promise.all([yes.fetch(url), yes.fetch(url)])).map(({ output }) => output)).toEqual(["hello", "hello"]);
  expect(yes.ask.mock.calls.map(([question]) => question)).toEqual([expect.stringContaining(url)]);

  const later = await start([host], undefined, yes.hosts);
  expect((await later.fetch(url)).output).toBe("hello");
  expect(await later.fetch(`http://docs.test:${port}/on`)).toEqual(failure("needs_approval", "other.test"));
});

const result = (href, title, classes = "web-result ") => `
  <div class="result results_links results_links_deep ${classes}"><div class="links_main links_deep result__body">
    <h2 class="result__title"><a rel="nofollow" class="result__a" href="${href}">
      ${title}
    </a></h2>
    <div class="result__extras"><div class="result__extras__url"><a class="result__url" href="${href}">shown</a></div></div>
    <a class="result__snippet" href="${href}">About <b>it</b>, isn&#x27;t it</a><div class="clear"></div>
  </div></div>`;
const through = (url) => `//duckduckgo.com/l/?uddg=${encodeURIComponent(url)}&amp;rut=1f`;
const results = (inner) =>
  `<!DOCTYPE html><html><body class="body--html"><div id="links" class="results">${inner}</div></body></html>`;

test("web_search reads DuckDuckGo's page from the endpoint in the settings, without adverts or secrets", async () => {
  const html = results(
    result("https://shop.test/", "Buy", "result--ad ") +
      result(through("https://duckduckgo.com/y.js?ad_domain=shop.test"), "Buy too") +
      result(through("https://a.test/?x=1&y=%20"), "A &amp; <b>B</b>") +
      result("https://b.test/", "Direct") +
      result("https://c.test/", "Third"),
  );
  const answers = [
    page("text/html; charset=UTF-8", html),
    page("text/html", '<form id="challenge-form"><div class="anomaly-modal__title">Bots</div></form>', 202),
  ];
  const { url, requests } = await serve((_, response) => answers.shift()(response));
  const t = await open(["web"], {}, { settings: { web: { searchUrl: `${url}/html/?kl=de-de` } } });
  expect(await t.output("web_search", { query: "é & c++", limit: 2 })).toBe(
    "1. A & B\n   https://a.test/?x=1&y=%20\n   About it, isn't it\n\n2. Direct\n   https://b.test/\n   About it, isn't it",
  );
  expect(requests[0].url).toBe("/html/?kl=de-de&q=%C3%A9+%26+c%2B%2B");
  expect(await t.call("web_search", { query: "x" })).toEqual(failure("tool_error", "robot"));
  await t.app.secrets.set("TOKEN", "hunter2 secret");
  expect(await t.call("web_search", { query: "is hunter2 secret safe" })).toEqual(failure("denied", "holds a secret"));
  expect(await t.call("web_fetch", { url: `${url}/?k=hunter2+secret` })).toEqual(failure("denied", "holds a secret"));
  expect(await t.call("web_fetch", { url })).toEqual(failure("denied", "private address"));
  expect(requests).toHaveLength(2);
});

test("a page that can't be read is not taken for a search with no results", () => {
  const none = results(
    '<div class="result results_links web-result result--no-result"><div class="no-results">No results.</div></div>',
  );
  const verdicts = [none, "<html><body>Sign in</body></html>", ""].map((html) =>
    parseResults({ html, url: "https://s.test/" }),
  );
  expect(verdicts.map(({ verdict }) => verdict)).toEqual(["read", "unknown", "unknown"]);
});
