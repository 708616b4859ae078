import { cancelled } from "../../base/abort.ts";
import { denied, RhoError } from "../../base/errors.ts";
import type { Call } from "../../kernel/capability.ts";
import { allowsEndpoint, endpointOf, formatEndpoint } from "../../sandbox/effects/http/hosts.ts";
import type { Hosts } from "../shell/hosts.ts";

/** Asks a person about each host once. A yes is kept with the project's hosts, and a no holds for the run. */
export class Consent {
  readonly #hosts: Hosts;
  readonly #asked = new Map<string, Promise<boolean | undefined>>();

  constructor(hosts: Hosts) {
    this.#hosts = hosts;
  }

  // Boundary: model -> person. A parsed URL is ASCII with no control codes, and all of it is shown.
  async require(url: URL, { ask, signal }: Call): Promise<void> {
    const endpoint = endpointOf(url);
    if (allowsEndpoint(this.#hosts.list(), endpoint)) return;
    // A URL's host may hold a "*", which in the list would stand for many.
    if (!/^[\w.:-]+$/.test(endpoint.host)) throw denied(`${endpoint.host} is not a host's name.`);
    const host = formatEndpoint({ host: endpoint.host });
    const question =
      `web_fetch wants ${url}\nA URL can carry anything in the project, and shell commands could reach the host too.\n` +
      `Allow ${host} in this project from now on?`;
    const asking = this.#asked.get(host) ?? ask(question, signal);
    this.#asked.set(host, asking);
    const answer = await asking.catch(() => undefined);
    if (answer !== false || signal.aborted) this.#asked.delete(host);
    if (signal.aborted) throw cancelled();
    if (answer) return this.#hosts.allow([host]);
    if (answer === false) throw denied(`A person refused to let rho fetch from ${host}.`);
    throw new RhoError("needs_approval", {
      problem: `${host} is not an allowed host, and nobody is here to ask.`,
      remedy: `A person can allow it with \`rho hosts allow ${host}\`, or in web.allow in rho's settings.json.`,
    });
  }
}
