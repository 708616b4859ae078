// Reads a source from git. One commit is fetched into a bare repository, and files are read from it as objects. Nothing
// is checked out, so none of the source's hooks, filters, attributes or submodules takes effect.
import { spawn } from "node:child_process";
import { addAbortListener, once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { formatBytes } from "../../base/bytes.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";
import { findProgram } from "../../base/paths.ts";
import { killGroup } from "../../base/processes.ts";
import { disablePrograms, LIST_KEYS_ARGS, settingsAsVariables } from "../../sandbox/confine/git-programs.ts";
import { GIT_PROTOCOLS, withoutCredentials } from "./source.ts";
import { MAX_SOURCE, mayBelongToPlugin, type OpenedSource, type Tree, tooLarge } from "./tree.ts";

export interface FetchOptions {
  env: NodeJS.ProcessEnv;
  root: string;
  signal: AbortSignal;
}

/** These say how to reach and sign in to a host. Others, such as GIT_DIR, would point git at the user's repository. */
const GIT_VARIABLES_KEPT = /^GIT_(SSH|SSL_|ASKPASS|PROXY_|EXEC_PATH|CONFIG_)/;
const LISTED = /^(\d+) blob (\w+) +(\d+)\t(.+)$/s;
const LINK_MODE = "120000";
const SIZE_CHECK_MS = 50;
const MAX_STDERR_CHARS = 1000;

type Git = (args: string[], signal?: AbortSignal) => Promise<Buffer>;

/** Returns a function that runs git in `folder`. It disables any hook or filter among the configuration `keys`. */
function createGit(folder: string, { env, root, signal }: FetchOptions, keys: string[] = []): Git {
  const program = findProgram("git", env, root);
  if (!program) {
    throw new RhoError("fetch_failed", {
      problem: "git is not on the PATH.",
      remedy: "Install it, or download the plugin and add its path.",
    });
  }
  const kept = Object.entries(env).filter(([name]) => !name.startsWith("GIT_") || GIT_VARIABLES_KEPT.test(name));
  const own = {
    ...settingsAsVariables({ ...disablePrograms(keys), "fetch.unpackLimit": "1" }, env),
    GIT_DIR: folder,
    GIT_TERMINAL_PROMPT: "0",
    GIT_ALLOW_PROTOCOL: GIT_PROTOCOLS.join(":"),
    GIT_NO_LAZY_FETCH: "1", // A source on this machine could name a program to fetch its missing objects with.
  };
  const options = { cwd: folder, env: { ...Object.fromEntries(kept), ...own }, detached: true };
  return async (args, stop = signal) => {
    stop.throwIfAborted();
    // git gets a process group of its own, since the helper that talks to the server would otherwise outlive it.
    const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
    const over = new AbortController();
    using _onStop = addAbortListener(AbortSignal.any([stop, over.signal]), () => child.pid && killGroup(child.pid));
    const output: Buffer[] = [];
    let [bytes, stderr] = [0, ""];
    child.stdout.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > MAX_SOURCE.bytes) over.abort(tooLarge("The repository", formatBytes(MAX_SOURCE.bytes)));
      else output.push(chunk);
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(0, MAX_STDERR_CHARS);
    });
    const [status] = await once(child, "close");
    for (const ended of [stop, over.signal]) ended.throwIfAborted();
    if (status === 0) return Buffer.concat(output);
    const [first] = stderr.replace(/^(fatal|error): /gm, "").split(/\.?\r?\n/);
    throw new RhoError("fetch_failed", { problem: withoutCredentials(first || "git failed") });
  };
}

function measurePacks(folder: string): number {
  const packs = join(folder, "objects/pack");
  const measure = (name: string): number => statSync(join(packs, name), { throwIfNoEntry: false })?.size ?? 0;
  return readdirSync(packs).reduce((sum, name) => sum + measure(name), 0);
}

async function fetchCommit(git: Git, folder: string, url: string, ref: string, signal: AbortSignal): Promise<void> {
  const shown = withoutCredentials(url);
  const failed = (why: string): RhoError =>
    new RhoError("fetch_failed", {
      problem: `git could not fetch ${ref} from ${shown}: ${why}.`,
      remedy: "Check the URL, what follows its #, and that `git ls-remote` can reach it without asking for a password.",
    });
  const over = new AbortController();
  const checkSize = (): void => {
    if (measurePacks(folder) > MAX_SOURCE.bytes) over.abort(tooLarge(shown, formatBytes(MAX_SOURCE.bytes)));
  };
  using _size = setInterval(checkSize, SIZE_CHECK_MS);
  using _time = setTimeout(() => over.abort(failed(`it took over ${MAX_SOURCE.fetchMs / 1000} s`)), MAX_SOURCE.fetchMs);
  const stop = AbortSignal.any([signal, over.signal]);
  try {
    await git(["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, ref], stop);
    checkSize();
  } catch (error) {
    stop.throwIfAborted();
    throw failed(errorMessage(error));
  }
  stop.throwIfAborted();
}

export async function openGit(url: string, ref: string, fetchOptions: FetchOptions): Promise<OpenedSource> {
  const folder = mkdtempSync(join(tmpdir(), "rho-add-"));
  const remove = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  try {
    const withoutHooks = async (): Promise<Git> =>
      createGit(folder, fetchOptions, String(await createGit(folder, fetchOptions)(LIST_KEYS_ARGS)).split("\0"));
    await (await withoutHooks())(["init", "--quiet", "--bare", "--template="]);
    // The keys are listed again, since `includeIf` applies only once there is a repository.
    const git = await withoutHooks();
    await fetchCommit(git, folder, url, ref, fetchOptions.signal);
    const commit = String(await git(["rev-parse", "FETCH_HEAD^{commit}"])).trim();
    const label = `${withoutCredentials(url)}#${commit}`;
    const listing = String(await git(["ls-tree", "-r", "-l", "-z", commit])).split("\0");
    if (listing.length - 1 > MAX_SOURCE.files) throw tooLarge(label, `${MAX_SOURCE.files} files`);
    const tree: Tree = new Map();
    for (const line of listing) {
      const [, mode, id = "", bytes, path] = LISTED.exec(line) ?? []; // `LISTED` doesn't match a submodule.
      if (!path || !mayBelongToPlugin(path, mode === LINK_MODE)) continue;
      tree.set(path, { bytes: Number(bytes), isLink: mode === LINK_MODE, read: () => git(["cat-file", "blob", id]) });
    }
    return { tree, label, name: basename(url, ".git"), [Symbol.dispose]: remove };
  } catch (error) {
    remove();
    throw error;
  }
}
