import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeFolderDurably, syncFolder } from "../../base/durable.ts";
import { invalidInput } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import {
  allowsEndpoint,
  type Endpoint,
  formatEndpoint,
  isPrivateAddress,
  parseHostEntry,
} from "../../sandbox/effects/http/hosts.ts";

const MAX_ENTRY_CHARS = 200;
/** The limit for one command, so that a loop over host names can't flood a person with questions. */
export const MAX_QUESTIONS = 10;

/** `undefined` means that nobody answered. */
type Answer = Promise<boolean | undefined>;

const resolveLocalhost = ({ host, port }: Endpoint): Endpoint => ({
  host: /(^|\.)localhost$/.test(host) ? "127.0.0.1" : host,
  port,
});

function normalizeEntry(given: string): string {
  const endpoint = given.length <= MAX_ENTRY_CHARS ? parseHostEntry(given.trim()) : undefined;
  if (endpoint && /^[\w.:*-]+$/.test(endpoint.host)) return formatEndpoint(resolveLocalhost(endpoint));
  throw invalidInput(
    `${JSON.stringify(given.slice(0, MAX_ENTRY_CHARS))} is not a host.`,
    'Write it like "packages.example.org", "*.example.com" or "127.0.0.1:5432", with no scheme or path.',
  );
}

/** The hosts that one project's commands may reach. Each is its own file, so two processes can add hosts at once. */
export class Hosts {
  readonly #folder: string;
  /** The open questions, and those answered "no", keyed by "shell HOST" or "web HOST". */
  readonly #asked = new Map<string, Answer>();

  constructor(state: string) {
    this.#folder = join(state, "hosts");
  }

  list(): string[] {
    const names = orUndefined(() => readdirSync(this.#folder), "ENOENT") ?? [];
    return names.map(decodeURIComponent).filter(parseHostEntry).sort();
  }

  /** Allows all of these hosts, or none if any is invalid. */
  allow(given: string[]): void {
    const entries = given.map(normalizeEntry);
    makeFolderDurably(this.#folder);
    for (const entry of entries) writeFileSync(join(this.#folder, encodeURIComponent(entry)), "");
    syncFolder(this.#folder);
  }

  forget(given: string[]): void {
    const entries = given.map(normalizeEntry);
    const unknown = entries.find((entry) => !this.list().includes(entry));
    if (unknown) throw invalidInput(`${unknown} is not among the allowed hosts.`, "`rho hosts` lists them.");
    for (const entry of entries) rmSync(join(this.#folder, encodeURIComponent(entry)), { force: true });
    if (entries.length > 0) syncFolder(this.#folder);
  }

  /** Callers that ask at the same time share one question. A "yes" is saved, and a "no" holds until rho ends. */
  async askOnce(asker: "shell" | "web", entry: string, ask: () => Answer): Answer {
    const key = `${asker} ${entry}`;
    const asking = this.#asked.get(key) ?? ask();
    this.#asked.set(key, asking);
    const answer = await asking;
    if (answer !== false) this.#asked.delete(key);
    if (answer) this.allow([entry]);
    return answer;
  }

  // Boundary: command -> person. The command picks the name, so only a plain host name is shown.
  /** Returns a check for one command. It asks a person about a new host, and says why if the host is refused. */
  judge(ask: (question: string) => Answer): (wanted: Required<Endpoint>) => Promise<string | undefined> {
    let questions = 0;
    return async (wanted) => {
      const { host, port } = resolveLocalhost(wanted);
      if (allowsEndpoint(this.list(), { host, port })) return undefined;
      // A private address is allowed one port at a time, since its other ports may be unrelated local services.
      const isPrivate = isPrivateAddress(host);
      const entry = normalizeEntry(formatEndpoint({ host, port: isPrivate ? port : undefined }));
      const remedy = `A person can allow it with \`rho hosts allow ${entry}\`.`;
      const isNew = !this.#asked.has(`shell ${entry}`);
      if (isNew && ++questions > MAX_QUESTIONS)
        return `${entry} was refused: the command asked for too many hosts. ${remedy}`;
      const where = isPrivate ? ", which is on this machine or its network" : "";
      const question =
        `A command wants to reach ${entry}${where}. It could send anything in the project there.\n` +
        "Allow that host in this project from now on?";
      const answer = await this.askOnce("shell", entry, () => ask(question));
      if (answer === false) return `A person refused to let commands reach ${entry}.`;
      return answer
        ? undefined
        : `${entry} was refused: it is not an allowed host, and nobody answered for it. ${remedy}`;
    };
  }
}
