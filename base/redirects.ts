const REDIRECT_STATUSES: ReadonlySet<number> = new Set([301, 302, 303, 307, 308]);

export class Redirect {
  readonly status: number;
  readonly location: string;

  private constructor(status: number, location: string) {
    this.status = status;
    this.location = location;
  }

  static from(status: number, location: string | null | undefined): Redirect | undefined {
    return REDIRECT_STATUSES.has(status) && typeof location === "string" ? new Redirect(status, location) : undefined;
  }
}

// Boundary: server -> network. A server picks each URL after the first, so `admit` checks every one before it is used.
/**
 * Sends a request, and follows up to `maxRedirects`. Returns `undefined` if there are more.
 * `admit` gets `null` for a URL that can't be parsed, and throws to refuse. `send` gets the redirect that led to its URL.
 */
export async function followRedirects<T>(
  first: string,
  maxRedirects: number,
  admit: (url: URL | null) => URL,
  send: (url: URL, cause?: Redirect) => Promise<T | Redirect>,
): Promise<T | undefined> {
  let url = admit(URL.parse(first));
  let response = await send(url);
  for (let followed = 0; response instanceof Redirect; followed++) {
    if (followed === maxRedirects) return undefined;
    // A header's value has one character for each byte. Like browsers and Node, this reads a raw location as UTF-8.
    url = admit(URL.parse(Buffer.from(response.location, "latin1").toString(), url.href));
    response = await send(url, response);
  }
  return response;
}
