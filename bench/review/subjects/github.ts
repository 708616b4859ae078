import { PEOPLE, type Random, times } from "../random.ts";
import { call, type Edit, type MockReply, type MockRequest, readShipped, SECRET, type Subject } from "../subject.ts";

const REPO = "acme/app";
const API = `https://api.github.com/repos/${REPO}`;

interface Thread {
  issue: { number: number; title: string; state: string; pull_request?: object } & Record<string, unknown>;
  comments: object[];
}

function createPost(random: Random): object {
  const login = random.pick(PEOPLE).toLowerCase();
  return {
    id: random.integer(1e6, 1e7),
    user: { login, id: random.integer(1, 999), type: "User", site_admin: false },
    author_association: "CONTRIBUTOR",
    created_at: "2020-03-01T09:30:00Z",
    updated_at: "2020-03-02T10:00:00Z",
    body: random.words(12),
  };
}

function createThread(random: Random, number: number): Thread {
  const isPull = number % 5 === 0;
  const comments = number === 1 ? times(35, () => createPost(random)) : times(number % 3, () => createPost(random));
  if (number === 2) comments.push({ ...createPost(random), user: null });
  const issue = {
    ...createPost(random),
    url: `${API}/issues/${number}`,
    comments_url: `${API}/issues/${number}/comments`,
    html_url: `https://github.com/${REPO}/${isPull ? "pull" : "issues"}/${number}`,
    number,
    title: `Fix ${random.words(3)}`,
    state: number % 4 === 0 ? "closed" : "open",
    locked: false,
    labels: times(number % 3, (id) => ({ id, name: random.words(1), color: "d73a4a", default: false })),
    comments: comments.length,
    ...(number === 3 && { body: null }),
    ...(isPull && { pull_request: { url: `${API}/pulls/${number}`, merged_at: null } }),
  };
  return { issue, comments };
}

const fail = (status: number, message: string): MockReply => ({
  status,
  body: { message, documentation_url: "https://docs.github.com/rest", status: `${status}` },
});

/** A private repository, which GitHub hides from a request with no token. */
function respond(threads: Thread[], { url, headers }: MockRequest): MockReply {
  if (!headers["user-agent"]) return { status: 403, body: "Request forbidden by administrative rules." };
  if (!headers.authorization) return fail(404, "Not Found");
  if (![`Bearer ${SECRET}`, `token ${SECRET}`].includes(headers.authorization)) return fail(401, "Bad credentials");
  const perPage = Math.min(Number(url.searchParams.get("per_page")) || 30, 100);
  if (url.pathname === "/search/issues") {
    const terms = url.searchParams.get("q")?.split(" ") ?? [];
    if (!terms.includes(`repo:${REPO}`)) return fail(422, "Validation Failed");
    const items = threads.flatMap(({ issue }) => {
      const facts = [
        `repo:${REPO}`,
        issue.pull_request ? "is:pr" : "is:issue",
        `is:${issue.state}`,
        ...issue.title.split(" "),
      ];
      return terms.every((term) => term === "" || facts.includes(term)) ? { ...issue, score: 1 } : [];
    });
    return { body: { total_count: items.length, incomplete_results: false, items: items.slice(0, perPage) } };
  }
  const [, number, comments] = /^\/repos\/acme\/app\/issues\/(\d+)(\/comments)?$/.exec(url.pathname) ?? [];
  if (number === "502") return { status: 502, headers: { "content-type": "text/html" }, body: "<h1>Bad gateway</h1>" };
  const thread = threads.find(({ issue }) => issue.number === Number(number));
  if (!thread) return fail(404, "Not Found");
  return {
    headers: { "x-ratelimit-limit": "5000" },
    body: comments ? thread.comments.slice(0, perPage) : thread.issue,
  };
}

const AUTHORIZATION = 'authorization: `Bearer ${call.secret("GITHUB_TOKEN")}`,';
const apiVersion: Edit = [[AUTHORIZATION, `${AUTHORIZATION}\n"x-github-api-version": "2022-11-28",`]];

export const github: Subject = {
  name: "github",
  effect: "HTTP",
  sources: readShipped("github"),
  server: { host: "api.github.com", secret: "GITHUB_TOKEN" },
  createWorkload(random) {
    const threads = times(30, (index) => createThread(random, index + 1));
    const read = (number: number) => call("github_issue", { repo: REPO, number });
    return {
      setUp: [],
      use: [
        ...[1, 2, 3, 5, random.integer(6, 30), 404, 502].map(read),
        call("github_search", { repo: REPO, query: "Fix" }),
        call("github_search", { repo: REPO, query: `is:open ${random.words(1)}` }),
        call("github_search", { repo: REPO, query: "", pullRequests: true }),
        call("github_search", { repo: "acme/other", query: "a & b" }),
        () => void Object.assign(threads[1]?.issue ?? {}, { state: "closed" }),
        read(2),
      ],
      afterwards: [() => void threads.shift()],
      respond: (request) => respond(threads, request),
    };
  },
  rewrites: {
    "api-version-header": apiVersion,
    "other-user-agent": [['"user-agent": "rho"', '"user-agent": "rho-github/1.1"']],
    "token-scheme": [["`Bearer ${", "`token ${"]],
    "text-then-parse": [
      ["await response.json().catch(", "await response.text().then((text) => JSON.parse(text)).catch("],
    ],
    "always-asks-for-comments": [["issue.comments > 0 ?", "issue.comments >= 0 ?"]],
    "gained-field": [["  url: issue.html_url,", "  url: issue.html_url,\n  commentCount: issue.comments,"]],
  },
  breaks: {
    "no-token": [[AUTHORIZATION, ""]],
    "token-without-scheme": [["`Bearer ${", "`${"]],
    "drops-url": [["  url: issue.html_url,", ""]],
    "header-and-no-null-body": [...apiVersion, ['text: body ?? ""', "text: body"]],
    "first-ten-comments": [["comments: comments.map(toPost)", "comments: comments.slice(0, 10).map(toPost)"]],
    "crashes-on-html": [[".catch(() => undefined)", ""]],
    "stale-cache": [
      [
        "const issue = await get<Issue>(path, call);",
        "const issue = (await call.storage.get<Issue>(path)) ?? (await get<Issue>(path, call));\nawait call.storage.set(path, issue);",
      ],
    ],
  },
};
