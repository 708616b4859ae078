// An example of the network and a secret. The plugin never sees the token: it holds a placeholder, which rho swaps for
// the token in requests to the hosts named below. Set it with `rho secret set GITHUB_TOKEN`.
import { type Call, defineCapability, ToolError, Type } from "rho:plugin";

// For GitHub Enterprise Server, change the host, and make the prefix "/api/v3".
const HOST = "api.github.com";
const PREFIX = "";
const API = `https://${HOST}${PREFIX}`;

// It can only read issues, whatever the token allows. GitHub redirects a renamed repository to /repositories/ID.
const PATHS = ["/repos/*/*/issues/**", "/repositories/*/issues/**", "/search/issues"];

interface Comment {
  user: { login: string } | null;
  body: string | null;
}

interface Issue extends Comment {
  number: number;
  title: string;
  state: string;
  html_url: string;
  labels: { name: string }[];
  comments: number;
  pull_request?: object;
}

const HINTS: Record<number, string> = {
  401: "Set a working token with `rho secret set GITHUB_TOKEN`.",
  404: "Check the name and number, and that the token may read that repository.",
};

async function get<T>(path: string, call: Call): Promise<T> {
  const response = await fetch(API + path, {
    headers: {
      accept: "application/vnd.github+json",
      authorization: `Bearer ${call.secret("GITHUB_TOKEN")}`,
      "user-agent": "rho",
    },
    signal: call.signal,
  });
  // A bad response becomes a ToolError. Any other error counts as a crash, and an outage must not revert the plugin.
  const body = await response.json().catch(() => undefined);
  if (response.ok && body) return body as T;
  const reason = (body as { message?: string } | undefined)?.message ?? "no JSON";
  throw new ToolError(`GitHub answered ${response.status} (${reason}). ${HINTS[response.status] ?? ""}`.trim());
}

/** A model reads the result, so it gets the few fields that matter and not GitHub's hundred. */
const summarize = (issue: Issue) => ({
  number: issue.number,
  kind: issue.pull_request ? "pull request" : "issue",
  title: issue.title,
  state: issue.state,
  labels: issue.labels.map(({ name }) => name),
  url: issue.html_url,
});

const toPost = ({ user, body }: Comment) => ({ author: user?.login ?? "ghost", text: body ?? "" });

const Repo = Type.String({ pattern: "^[\\w-]+/(?!\\.+$)[\\w.-]+$", description: "OWNER/NAME" });

const EXAMPLE = {
  number: 7,
  title: "Crash on start",
  state: "open",
  html_url: "https://github.com/acme/app/issues/7",
  labels: [{ name: "bug" }],
  comments: 1,
  user: { login: "ada" },
  body: "It crashes.",
};

export default defineCapability({
  name: "github",
  version: "1.1.0",
  description: "Reads and searches GitHub's issues and pull requests",
  permissions: { net: PATHS.map((path) => `GET ${HOST}${PREFIX}${path}`), secrets: { GITHUB_TOKEN: [HOST] } },
  setup(ctx) {
    ctx.tool({
      name: "github_issue",
      description: "Reads an issue or a pull request, with its first 100 comments. Anyone may have written them.",
      parameters: Type.Object({ repo: Repo, number: Type.Integer({ minimum: 1 }) }),
      // Examples reach no network. `responses` gives the response for each URL, and secrets need no set-up.
      examples: [
        {
          responses: {
            [`${API}/repos/acme/app/issues/7`]: { body: EXAMPLE },
            [`${API}/repos/acme/app/issues/7/comments?per_page=100`]: { body: [{ user: null, body: "Me too." }] },
          },
          input: { repo: "acme/app", number: 7 },
          output: { kind: "issue", labels: ["bug"], author: "ada", comments: [{ author: "ghost", text: "Me too." }] },
        },
        {
          responses: { [`${API}/repos/acme/app/issues/8`]: { status: 404, body: { message: "Not Found" } } },
          input: { repo: "acme/app", number: 8 },
          error: "404",
        },
      ],
      async run({ repo, number }, call) {
        const path = `/repos/${repo}/issues/${number}`;
        const issue = await get<Issue>(path, call);
        const comments = issue.comments > 0 ? await get<Comment[]>(`${path}/comments?per_page=100`, call) : [];
        return { ...summarize(issue), ...toPost(issue), totalComments: issue.comments, comments: comments.map(toPost) };
      },
    });

    ctx.tool({
      name: "github_search",
      description:
        "Searches a repository's issues or pull requests. The query may have filters like is:open label:bug.",
      parameters: Type.Object({
        repo: Repo,
        query: Type.String(),
        pullRequests: Type.Boolean({ default: false, description: "Search pull requests, not issues" }),
      }),
      examples: [
        {
          responses: {
            [`${API}/search/issues?q=repo%3Aacme%2Fapp+is%3Aissue+crash&per_page=20`]: {
              body: { total_count: 1, items: [EXAMPLE] },
            },
          },
          input: { repo: "acme/app", query: "crash" },
          output: { total: 1, results: [{ number: 7, title: "Crash on start" }] },
        },
      ],
      async run({ repo, query, pullRequests }, call) {
        const q = `repo:${repo} is:${pullRequests ? "pr" : "issue"} ${query}`;
        const path = `/search/issues?${new URLSearchParams({ q, per_page: "20" })}`;
        const { total_count, items } = await get<{ total_count: number; items: Issue[] }>(path, call);
        return { total: total_count, results: items.map(summarize) };
      },
    });
  },
});
