import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll } from "vitest";
import { sameAsNode } from "./compare.ts";

const routes = {
  async "/echo"(request, response) {
    const { method, headers } = request;
    const body = (await buffer(request)).toString("latin1");
    response.setHeader("content-type", "application/json; charset=utf-8");
    response.end(
      JSON.stringify({ method, url: request.url, type: headers["content-type"], mine: headers["x-mine"], body }),
    );
  },
  "/mirror": (request, response) => request.pipe(response.setHeader("content-type", request.headers["content-type"])),
  "/bytes": (_, response) => response.setHeader("set-cookie", ["a=1", "b=2"]).end(Buffer.from([0, 255, 128])),
  "/text": (_, response) => response.end(`\ufeff${"é€😀".repeat(30_000)}`),
  "/gzip": (_, response) => response.setHeader("content-encoding", "gzip").end(gzipSync("unpacked")),
  "/empty": (_, response) => response.writeHead(204).end(),
  "/missing": (_, response) => response.writeHead(404).end("<p>"),
  "/302": (_, response) => response.writeHead(302, { location: "/echo" }).end("moved"),
  "/307": (_, response) => response.writeHead(307, { location: "/echo" }).end(),
  "/loop": (_, response) => response.writeHead(302, { location: "/loop" }).end(),
  "/silent": () => {},
  "/endless": (_, response) => response.write("first"),
  "/cut": (_, response) =>
    response.writeHead(200, { "content-length": 100 }).write("part", () => response.socket.end()),
  "/reset": (request) => request.socket.destroy(),
};
const server = createServer((request, response) => routes[request.url.split("?")[0]](request, response));

beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
afterAll(() => void server.close().closeAllConnections());

sameAsNode(
  {
    "a response's head and body": `
      const get = (path, init) => fetch(input.server + path, init);
      const head = (r) => [r.status, r.statusText, r.ok, r.url, r.redirected, r.type, r.bodyUsed, r.body === null, r instanceof Response];
      const bytes = await get("/bytes#part");
      return [
        head(bytes), bytes.headers.getSetCookie(), bytes.headers.get("Content-Length"), await bytes.arrayBuffer(), bytes.bodyUsed,
        await failures([() => bytes.text(), () => bytes.clone(), () => bytes.headers.set("a", "b"), async () => (await get("/missing")).json()]),
        head(await get("/empty")), head(await get("/missing")), head(await get("/bytes", { method: "HEAD" })), await (await get("/empty")).text(),
        await (await get("/gzip")).text(), (await (await get("/text")).text()) === "é€😀".repeat(30000), await (await get("/bytes")).bytes(),
        (await (await get("/echo")).blob()).type, await (await fetch(new URL("/echo?q=é b", input.server))).json(),
        await (await fetch("data:text/plain;base64,aMOp")).text(), await (await fetch("data:,a%20é")).text(),
      ];`,

    "each kind of request body": `
      const send = async (body, headers) => (await fetch(input.server + "/echo", { method: "post", body, headers, duplex: "half" })).json();
      const request = new Request(input.server + "/echo", { method: "PUT", body: "kept", headers: [["X-Mine", " 1 "], ["x-mine", "2"]] });
      return [
        await send("é"), await send("{}", { "Content-Type": "application/json" }), await send(Buffer.from("abcd").subarray(1, 3)),
        await send(new Uint8Array([255]).buffer), await send(new URLSearchParams({ a: "b c" })), await send(new Blob(["b"], { type: "x/y" })),
        await send(new Blob(["streamed"]).stream()), await send(stream.Readable.from([Buffer.from("node")])), await send({}), await send(null), await send(""),
        await (await fetch(request.clone())).json(), await (await fetch(request, { method: "PATCH" })).json(), request.bodyUsed, await attempt(() => fetch(request)),
      ];`,

    forms: `
      const form = new FormData();
      form.append("a", "1"); form.append("q\\"é", "x\\ny"); form.append("a", 2); form.set("a", 3); form.append("empty", "");
      form.append("file", new File([new Uint8Array([255, 13, 10])], "é.bin", { type: "x/y" })); form.append("blob", new Blob(["b"]));
      const sent = await (await fetch(input.server + "/echo", { method: "POST", body: form })).json();
      const back = await (await fetch(input.server + "/mirror", { method: "POST", body: form })).formData();
      return [
        sent.body.replaceAll(sent.type.split("=")[1], "B").trimEnd(), [...await new Response(new URLSearchParams("a=1&a=2")).formData()],
        await each(back, async ([name, value]) => [name, typeof value === "string" ? value : [value.name, value.type, await value.bytes()]]),
        await attempt(() => new Response("x").formData()),
      ];`,

    redirects: `
      const post = async (path) => { const r = await fetch(input.server + path, { method: "POST", body: "b" }); return [r.url, r.redirected, await r.json()]; };
      const manual = await fetch(input.server + "/302", { redirect: "manual" });
      return [await post("/302"), await post("/307"), manual.status, manual.headers.get("location"), await manual.text(),
        await failures([() => fetch(input.server + "/302", { redirect: "error" }), () => fetch(input.server + "/loop")], "message")];`,

    "streamed bodies": `
      const get = (path) => fetch(input.server + path);
      const text = (await Array.fromAsync((await get("/text")).body.pipeThrough(new TextDecoderStream()))).join("");
      const endless = await get("/endless");
      const reader = endless.body.getReader();
      const first = [endless.bodyUsed, await reader.read(), endless.bodyUsed, await reader.cancel(), await reader.read()];
      const twice = await get("/bytes");
      const copy = twice.clone();
      await streamPromises.pipeline(stream.Readable.fromWeb((await get("/bytes")).body), fs.createWriteStream("one"));
      await streamPromises.pipeline((await get("/bytes")).body, fs.createWriteStream("two"));
      await fsp.writeFile("three", (await get("/bytes")).body);
      return [text.length, first, await twice.bytes(), await copy.bytes(), await new Response((await get("/gzip")).body).text(), ["one", "two", "three"].map((name) => fs.readFileSync(name))];`,

    aborts: `
      const afterHead = async (use) => {
        const controller = new AbortController();
        const reading = use(await fetch(input.server + "/endless", { signal: controller.signal }));
        controller.abort();
        return reading;
      };
      return failures([
        () => fetch(input.server + "/echo", { signal: AbortSignal.abort() }), () => fetch(input.server + "/silent", { signal: AbortSignal.timeout(20) }),
        () => fetch(input.server + "/echo", { signal: AbortSignal.abort(new RangeError("mine")) }),
        () => afterHead((response) => response.text()), () => afterHead((response) => Array.fromAsync(response.body)),
      ], "message");`,

    failures: `
      const caught = (work) => work().catch((error) => [error.name, error.message, error.code, error.cause?.code]);
      return [
        await each([() => fetch(input.server + "/reset"), async () => (await fetch(input.server + "/cut")).text(), () => fetch("/relative")], caught),
        await failures([
          () => fetch(input.server, { body: "x" }), () => fetch(input.server, { method: "no way" }), () => fetch(input.server, { headers: { "a b": "c" } }),
          () => fetch(input.server, { headers: { a: "b\\r\\nc: d" } }), () => fetch(input.server.replace("//", "//u:p@")), () => fetch(input.server, { redirect: "no" }),
        ]),
      ];`,

    "Headers, Request and Response by themselves": `
      const headers = new Headers({ B: 1, a: "x" });
      headers.append("a", "y"); headers.append("Set-Cookie", "1"); headers.append("set-cookie", "2"); headers.delete("b");
      const [json, request] = [Response.json({ a: 1 }, { status: 201 }), new Request("http://example.com/a?b", { cache: "no-store" })];
      return [
        [...headers], [...headers.keys()], [...new Headers(new Map([["k", "v"]])).values()], headers.get("none"), String(headers), [...json.headers], json.status, await json.clone().json(), await json.text(),
        [request.url, request.method, request.redirect, request.cache, request.credentials, request.body, request.signal.aborted],
        Response.redirect("http://example.com", 301).headers.get("location"), Response.error().status, await Array.fromAsync(new Response("ab").body),
        await failures([() => new Response("", { status: 99 }), () => new Response("x", { status: 204 }), () => new Headers([["a"]]), () => Response.json(undefined)]),
      ];`,
  },
  { origins: () => ({ server: `http://127.0.0.1:${server.address().port}` }) },
);
