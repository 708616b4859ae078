import { expect, test } from "vitest";
import { describeGrant, findAddedGrants, listGrants } from "../../generations/review/grants.ts";
import { findReach, judgeGrants } from "../../generations/review/reach.ts";
import { summarizeRequest } from "../../sandbox/effects/http/admit.ts";
import { readNetEntry } from "../../sandbox/effects/http/entries.ts";
import { matchesPath } from "../../sandbox/effects/http/paths.ts";
import { observeRequest } from "../../sandbox/effects/http/permission.ts";
import { Observer } from "../../sandbox/effects/observer.ts";
import { DEFAULT_LIMITS } from "../../sandbox/limits.ts";
import { findNeeds, parsePermissions } from "../../sandbox/permissions.ts";

const parse = (given) => parsePermissions(given, (entry, why) => expect.fail(`"${entry}" ${why}`));
const grant = (permissions) => listGrants({ permissions, limits: DEFAULT_LIMITS, gates: [], subscriptions: [] });

test.for([
  ["GET API.Example.com./Repos/**", "GET api.example.com/Repos/**"],
  ["POST, GET,HEAD a.example", "GET,POST a.example"],
  ["PUT|GET *.a.example:8443/v1/*/x", "GET,PUT *.a.example:8443/v1/*/x"],
  ["GET DELETE [0:0::1]:3000", "GET,DELETE [::1]:3000"],
  ["a.example:443/wiki/café/a%2fb", "a.example:443/wiki/caf%C3%A9/a%2Fb"],
  ["POST a.example/v1/models/*:generate", "POST a.example/v1/models/*:generate"],
])("%s is stored as %s, and allows no socket", ([given, stored]) => {
  expect(parse({ net: [given] })).toMatchObject({ net: [stored], sockets: [] });
  expect(parse({ net: [stored] }).net).toEqual([stored]);
});

test.for([
  ["GET https://a.example/v1/**", 'no scheme: write "GET a.example/v1/**"'],
  ["get a.example", "in capitals: write GET"],
  ["FETCH a.example", "no method"],
  ["* a.example", "allows them all"],
  ["CONNECT a.example:443", "needs a socket"],
  ["GET", "names no host"],
  ["GET /v1/**", "must be a host"],
  ["a.example b.example", "must be a host"],
  ["a.example/search?q=*", "no query"],
  ["a.example?q=1", "no query"],
  ["a.example/repos/{owner}", 'write "*"'],
  ["a.example/repos/:owner", 'write "*"'],
  ["a.example/repos**", "whole segment"],
  ["a.example/a b", "%20"],
  ["a.example/100%", "%25"],
  ["a.example/", "front page"],
  ...["/a/../b", "/a/%2e%2e/b", "/a//b", "/a\\b", "/a%2f..%2fb", "/a%00"].map((path) => [
    `a.example${path}`,
    "plain path",
  ]),
])("%s is refused: %s", ([entry, reason]) => {
  const problems = [];
  parsePermissions({ net: [entry] }, (_entry, why) => problems.push(why));
  expect(problems).toEqual([expect.stringContaining(reason)]);
});

test("a secret names a host, which any entry of net may list", () => {
  const net = ["GET a.example/v1/**"];
  const problems = [];
  parsePermissions({ net, secrets: { A: ["a.example"], B: ["b.example"], C: net } }, (_, why) => problems.push(why));
  expect(problems).toEqual([expect.stringContaining("list it in net"), expect.stringContaining('write "a.example"')]);
});

test.for([
  [
    "/repos/**",
    ["/repos", "/repos/", "/repos/a/.github", "/repos/a/b/compare/main...dev", "/repos/a//b;c/100%25"],
    true,
  ],
  ["/repos/**", ["/", "/reposx", "/Repos/a", "//repos/a", "/%72epos/a", "/repos;x/a", "/repos./a"], false],
  ["/repos/**", ["/repos/..%2fa", "/repos/..;/a", "/repos/%252e%252e/a", "/repos/..%5ca", "/repos/..%20/a"], false],
  ["/repos/**", ["/repos/%c0%ae%c0%ae/a", "/repos/%u002e./a", "/repos/.%09./a", "/repos/%EF%BC%8E%EF%BC%8E/a"], false],
  ["/api/v4/projects/**/issues", ["/api/v4/projects/group%2Fproject/issues", "/api/v4/projects/7/issues"], true],
  ["/projects/group%2Fproject/**", ["/projects/group%2fproject/issues"], true],
  ["/projects/group%2Fproject/**", ["/projects/group/project/issues", "/projects/group%2Fproject2"], false],
  ["/@scope%2F*", ["/@scope%2fname"], true],
  ["/users/*/keys", ["/users/a%40b.example/keys", "/users/caf%C3%A9/keys", "/users/*/keys"], true],
  [
    "/users/*/keys",
    ["/users//keys", "/users/;/keys", "/users/a%2Fb/keys", "/users/a%3F/keys", "/users/a/keys/"],
    false,
  ],
  ["/files/*.json", ["/files/a;.json", "/files/a%00.json", "/files/a%23.json", "/files/a.jsonx"], false],
  ["/a%2A", ["/ab", "/a*"], false],
  ["/**", ["/a/..%2f..%2fb", "//"], true],
])("%s matches %j: %s", ([pattern, paths, expected]) => {
  expect(paths.filter((path) => matchesPath(pattern, path) !== expected)).toEqual([]);
});

test.for([
  [["a.example"], ["GET,POST a.example/v1/**"]],
  [["a.example:443"], ["a.example:443/**"]],
  [["a.example/**"], ["DELETE a.example"]],
  [["GET *.a.example"], ["HEAD b.a.example:443/x"]],
  [["GET,POST a.example/v1/**"], ["POST a.example/v1/*/items/**", "GET a.example/v1"]],
  [["GET a.example/*/b"], ["GET a.example/a*/b"]],
  [["GET a.example/**/issues"], ["GET a.example/a%2Fb/issues"]],
  [["localhost:3000"], ["GET localhost:3000"]],
])("from %j to %j adds no permission, and the way back does", ([wide, narrow]) => {
  const [before, after] = [wide, narrow].map((net) => grant(parse({ net })));
  expect(findAddedGrants(before, after)).toEqual([]);
  expect(findAddedGrants(after, before)).not.toEqual([]);
});

test("each method is a permission of its own, and a path is compared as servers may read it", () => {
  const added = (from, to) =>
    findAddedGrants(grant(parse({ net: from })), grant(parse({ net: to }))).map(describeGrant);
  expect(added(["GET a.example/a", "POST a.example/a"], ["GET,POST,PUT a.example/a"])).toEqual([
    "send requests that match PUT a.example/a",
  ]);
  expect(added(["GET a.example/*/issues"], ["GET a.example/a%2Fb/issues"])).toHaveLength(1);
  expect(added(["localhost", "127.0.0.1:1"], ["GET localhost:3000"]), "it gains 127.0.0.1:3000").toHaveLength(1);
});

test("a plugin is read-only if all that it may do is to read", () => {
  const net = ["GET a.example/v1/**", "HEAD,OPTIONS b.example"];
  const reading = [
    {},
    { read: ["**"], secrets: { A: ["a.example"] } },
    { tools: ["web_fetch", "grep"] },
    { exec: ["git"] },
  ];
  const changing = [
    { write: ["out/**"] },
    { exec: ["git"], write: ["out/**"] },
    { tools: ["edit"] },
    { tools: ["unknown"] },
  ];
  const others = [["GET,POST a.example"], ["a.example/v1/**"], ["a.example"]].map((wide) => ({
    net: [...net, ...wide],
  }));
  const all = [...reading, ...changing, ...others];
  expect(all.filter((more) => judgeGrants(grant(parse({ net, ...more })), false).readOnly)).toEqual(reading);

  const git = grant(parse({ exec: ["git"] }));
  expect(judgeGrants(git, false)).toEqual({ readOnly: true, openWorld: false });
  expect(judgeGrants(git, true)).toEqual({ readOnly: false, openWorld: true });

  const isReadOnly = (known) => {
    const declaration = { permissions: parse({}), limits: {}, gates: [], subscriptions: [], tools: [], ...known };
    return findReach("a", new Map([["a", declaration]]), false).readOnly;
  };
  expect([{ writesStorage: false }, { writesStorage: true }, {}].map(isReadOnly)).toEqual([true, false, false]);
});

test.each(["a.example:*", "GET a.example:99999/v1/**", "[::1]:http", "a.example:"])(
  "%s is refused for its port",
  (entry) => {
    expect(readNetEntry(entry)).toMatch(/^has the port ".*", which is no number up to 65535/);
  },
);

function findSmallest(net, requests, { input = {}, observe = (_observer) => {} } = {}) {
  const observer = new Observer();
  observer.noteInput(input);
  observe(observer);
  for (const [method, url] of requests.map((line) => line.split(" ")))
    observeRequest(observer, summarizeRequest({ method, url: `https://${url}`, headers: [] }));
  const smallest = findNeeds(parse({ net }), observer).smallest.net;
  expect(findAddedGrants(grant(parse({ net })), grant(parse({ net: smallest })))).toEqual([]);
  return smallest;
}

test("the smallest entries serve other inputs too, and are never wider than the declared ones", () => {
  const issue = ["GET a.example/repos/acme/app/issues/7?x=1", "POST a.example/repos/acme/app/issues"];
  expect(findSmallest(["*.b.example", "a.example"], issue)).toEqual(["GET,POST a.example/repos/**"]);
  expect(findSmallest(["a.example/repos/acme/**"], issue)).toEqual(["GET,POST a.example/repos/acme/**"]);
  expect(findSmallest(["a.example:443"], ["GET a.example/api/v4/projects/a%2Fb"])).toEqual([
    "GET a.example:443/api/v4/projects/**",
  ]);
  expect(findSmallest(["a.example"], ["GET a.example/left-pad/latest"], { input: { names: ["Left-Pad"] } })).toEqual([
    "GET a.example",
  ]);
  const many = ["a", "b", "c", "d"].map((name) => `GET a.example/v1/${name}`);
  expect(findSmallest(["a.example"], many)).toEqual(["GET a.example/v1/**"]);
  expect(findSmallest(["a.example"], ["POST a.example/botrho-secret-T-0123abcd/send"])).toEqual(["POST a.example"]);
  expect(findSmallest(["a.example"], ["GET a.example/a/..%2fb"])).toEqual(["GET a.example"]);
  expect(findSmallest(["a.example"], ["POST a.example/a?_method=PUT"])).toEqual(["POST,PUT a.example/a/**"]);
});

test("the smallest entries keep what programs, sockets and look-ups needed", () => {
  const get = ["GET a.example/v1/x"];
  const net = ["a.example:443", "GET b.example"];
  const withProgram = { observe: (observer) => Object.assign(observer, { hasBlindSpot: true }) };
  const withSocket = { observe: (observer) => observer.used("sockets").add("a.example:443") };
  const withLookups = { observe: (observer) => observer.used("lookups").add("a.example").add("b.example") };
  expect(findSmallest(net, get, withProgram)).toEqual(["a.example:443"]);
  expect(findSmallest(net, get, withSocket)).toEqual(["a.example:443"]);
  expect(findSmallest(["a.example", net[0]], get, withSocket)).toEqual(["GET a.example/v1/x/**", "a.example:443"]);
  expect(findSmallest(net, get, withLookups)).toEqual(["GET a.example:443/v1/x/**", "GET b.example"]);
});
