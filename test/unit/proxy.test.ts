import { expect, test } from "vitest";
import { chooseProxy } from "../../base/proxy/choose.ts";

const choose = (url, env) => chooseProxy(new URL(url), env)?.host;
const BOTH = { HTTP_PROXY: "http://plain:1", HTTPS_PROXY: "http://secure:2" };

test.each([
  ["http://a.test", {}, undefined],
  ["http://a.test", BOTH, "plain:1"],
  ["https://a.test", BOTH, "secure:2"],
  ["https://a.test", { HTTP_PROXY: "http://plain:1" }, "plain:1"],
  ["http://a.test", { HTTPS_PROXY: "http://secure:2" }, undefined],
  ["http://a.test", { ...BOTH, http_proxy: "lower:3" }, "lower:3"],
  ["http://a.test", { ...BOTH, http_proxy: " " }, "plain:1"],
  ["http://localhost:3000", BOTH, undefined],
  ["http://127.0.0.2", BOTH, undefined],
  ["http://[::1]", { HTTP_PROXY: "socks5://elsewhere" }, undefined],
  ["http://localhost:3000", { HTTP_PROXY: "127.0.0.1:8" }, "127.0.0.1:8"],
])("%s with %j goes to %s", (url, env, proxy) => expect(choose(url, env)).toBe(proxy));

test.each([
  ["*", ["http://a.test", "https://10.0.0.1"], []],
  ["b.test, A.test", ["http://a.test", "http://x.a.test", "http://a.test."], ["http://xa.test", "http://a.test.x"]],
  [".a.test *.b.test", ["http://x.a.test", "http://a.test", "http://x.b.test"], ["http://c.test"]],
  ["a.test:443", ["https://a.test"], ["http://a.test", "https://a.test:8443"]],
  ["10.0.0.0/8,fd00::/8", ["http://10.1.2.3", "http://[fd00::1]"], ["http://11.0.0.1", "http://[fe80::1]"]],
  [
    "10.0.0.1,[fd00::1]:81,fd00::2",
    ["http://10.0.0.1", "http://[fd00::1]:81", "http://[fd00::2]"],
    ["http://[fd00::1]"],
  ],
  ["0.1,10.0.0.0/99,,", [], ["http://10.0.0.1"]],
])("NO_PROXY=%s", (NO_PROXY, direct, proxied) => {
  expect([...direct, ...proxied].filter((url) => choose(url, { ...BOTH, NO_PROXY }))).toEqual(proxied);
});

test.each(["socks5://me:hunter2@proxy", "http://me:hunter2%@proxy", "http://me:hunter2@"])(
  "%s is refused, without its password",
  (HTTP_PROXY) => {
    expect(() => choose("http://a.test", { HTTP_PROXY })).toThrow(/^HTTP_PROXY is not the URL(?!.*hunter2)/s);
  },
);
