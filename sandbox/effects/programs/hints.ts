// Explains the errors that a program prints when its confinement stops it.
import type { Exit } from "../../confine/job.ts";
import { formatNetEntry, isNarrow, parseNetEntries } from "../http/entries.ts";
import { allowsEndpoint, formatEndpoint } from "../http/hosts.ts";
import { listProgramHosts, type SocketPermissions } from "../sockets/permission.ts";
import type { Command } from "./command.ts";
import type { ExecPermissions } from "./permission.ts";

const READ_ONLY = /Read-only file system|EROFS/i;
const KEY_FILE =
  /^(?=.*(Permission denied|EACCES|unsupported file type)).*\.(env|npmrc|netrc|pypirc|pgpass|git-credentials|dev\.vars)/im;

const UNIX_SOCKET =
  /(listen|connect) EPERM|socket.*Operation not permitted|socket\.py.*\n(.*\n){1,3}PermissionError: \[Errno 1\]/i;
const FOREIGN_SOCKET = /connect EACCES \/|(socket|\.sock\b).*Permission denied/i;

const NO_NETWORK =
  /resolve host|name resolution|ENOTFOUND|EAI_AGAIN|ECONNREFUSED|connection refused|unreachable|tunnel|fetch failed/i;

const FOLDERS_ONLY = 'writes only $TMPDIR and the folders that permissions.write grants as "DIR/**"';

function explainReadOnly({ lackedView }: Exit, hasToolchain: boolean): string {
  if (!hasToolchain) return `A program ${FOLDERS_ONLY}. Propose a new version of the plugin to let it write caches.`;
  if (!lackedView)
    return "A program can't write outside the project, to protected files such as .git, or to a database that permissions.write doesn't grant.";
  return `This machine can't give a program a throw-away view of the project (see \`rho doctor\`), so it ${FOLDERS_ONLY}. Grant the folder, or turn the cache off or move it, as with \`vitest --configLoader=runner\` or \`eslint --cache-location "$TMPDIR/"\`.`;
}

function explainNarrowEntry(
  lastErrors: string,
  { program, args }: Command,
  permissions: SocketPermissions,
): string | false {
  const hosts = listProgramHosts(permissions);
  const closed = parseNetEntries(permissions.net).filter((entry) => isNarrow(entry) && !allowsEndpoint(hosts, entry));
  const isNamed = (host: string): boolean => [lastErrors, program, ...args].some((text) => text.includes(host));
  const entry = closed.find(({ host }) => isNamed(host.replace("*", ""))) ?? (NO_NETWORK.test(lastErrors) && closed[0]);
  if (!entry) return false;
  return `A program gets nothing from "${formatNetEntry(entry)}", because rho can't see the methods and paths of its requests. Use fetch, or add "${formatEndpoint(entry)}" to permissions.net, which allows any request there.`;
}

/** Returns the lines to add to the stderr of a program that failed. `lastErrors` is the end of that stream. */
export function listHints(
  lastErrors: string,
  exit: Exit,
  command: Command,
  permissions: SocketPermissions & ExecPermissions,
): string {
  const hasToolchain = permissions.toolchain.length > 0;
  const hints = [
    READ_ONLY.test(lastErrors) && explainReadOnly(exit, hasToolchain),
    UNIX_SOCKET.test(lastErrors) &&
      'A program has no Unix sockets here. Use TCP, as with `psql -h 127.0.0.1`; `node --import tsx` in place of `tsx`; and in Python, `multiprocessing.get_context("fork")` with no Manager.',
    FOREIGN_SOCKET.test(lastErrors) &&
      "A program reaches only the Unix sockets that it makes. Use TCP, as with `psql -h 127.0.0.1`, and add HOST:PORT to permissions.net.",
    explainNarrowEntry(lastErrors, command, permissions),
    KEY_FILE.test(lastErrors) && "A program opens a file of keys only if permissions.read names it.",
  ];
  return hints.map((hint) => (hint ? `[rho: ${hint}]\n` : "")).join("");
}
