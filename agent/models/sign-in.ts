import type { OAuthAuth, OAuthCredential } from "@earendil-works/pi-ai";
import { cancelled } from "../../base/abort.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";
import { withGlobalProxy } from "../../base/proxy/connect.ts";
import { PROVIDERS } from "./catalog.ts";
import { CHATGPT, type CredentialStore, noKey, type SignIn } from "./credentials.ts";

const SIGN_IN_SERVER = "https://auth.openai.com";
const REFRESH_TIMEOUT_MS = 15_000;
const SIGN_IN_TIMEOUT_MS = 600_000;
const MAX_DETAIL_CHARS = 300;

/** "Sign in with ChatGPT", in which each program registers under its own name. */
const chatGpt = (): OAuthAuth => PROVIDERS.get("openai")?.auth.oauth as OAuthAuth;

const toSignIn = ({ access, refresh, expires, clientId }: OAuthCredential): SignIn => ({
  type: "oauth",
  access,
  refresh,
  expires,
  clientId: String(clientId),
});

const oneLine = (text: string): string => text.replace(/[\s\p{Cc}]+/gu, " ").slice(0, MAX_DETAIL_CHARS);

export interface Browser {
  /** Asks a person to open this address. */
  show(url: string): void;
  /** Reads the final address that a person pastes from a browser on another machine. Undefined at end of input. */
  pasted(signal: AbortSignal): Promise<string | undefined>;
}

export async function signInWithChatGpt(
  deviceId: string,
  browser: Browser,
  stop: AbortSignal,
  env: NodeJS.ProcessEnv,
): Promise<SignIn> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(SIGN_IN_TIMEOUT_MS)]);
  async function pasted(waiting: AbortSignal): Promise<string> {
    for (;;) {
      const address = await browser.pasted(waiting);
      waiting.throwIfAborted();
      if (address?.trim()) return address;
      if (address === undefined) {
        return new Promise((_, reject) => waiting.addEventListener("abort", () => reject(waiting.reason)));
      }
    }
  }
  try {
    const credential = await withGlobalProxy(SIGN_IN_SERVER, env, () =>
      chatGpt().login(
        {
          signal,
          notify: (event) => event.type === "auth_url" && browser.show(event.url),
          prompt: (prompt) => pasted(prompt.signal ?? signal),
        },
        { agentName: "rho", getDeviceId: () => deviceId },
      ),
    );
    return toSignIn(credential);
  } catch (error) {
    if (stop.aborted) throw cancelled("Nothing was changed.");
    const said = signal.aborted ? "it was not finished within ten minutes" : oneLine(errorMessage(error));
    const port = /^Port (\d+) is in use/.exec(said)?.[1];
    throw new RhoError("sign_in_failed", {
      problem: `The ChatGPT sign-in failed: ${port ? `port ${port} is in use, most likely by another sign-in` : said.replace(/\.$/, "")}.`,
      remedy: `${port ? "End that one, and run" : "Run"} \`rho login ${CHATGPT}\` again.`,
    });
  }
}

const isFresh = ({ expires }: SignIn): boolean => Date.now() < expires; // pi subtracts a safety margin.

async function refreshSignIn(signIn: SignIn, env: NodeJS.ProcessEnv): Promise<SignIn> {
  try {
    // Only a timeout aborts this: a refresh token works once, so abandoning the response would lose the sign-in.
    const refresh = (): Promise<OAuthCredential> =>
      chatGpt().refresh({ ...signIn }, AbortSignal.timeout(REFRESH_TIMEOUT_MS));
    return toSignIn(await withGlobalProxy(SIGN_IN_SERVER, env, refresh));
  } catch (error) {
    const said = oneLine(errorMessage(error).replaceAll(signIn.refresh, "[token]"));
    if (/failed \(40[013]\)/.test(said)) throw signedOut(`has ended (${said})`);
    throw new RhoError("sign_in_failed", {
      problem: `The ChatGPT sign-in could not be renewed (${said}).`,
      remedy: "Try again later.",
    });
  }
}

const signedOut = (how: string): RhoError => noKey(`The ChatGPT sign-in ${how}.`, `Run \`rho login ${CHATGPT}\`.`);

/** Returns a valid sign-in. If several processes find it expired, one renews it and the others use the result. */
export async function renewIfExpired(
  seen: SignIn,
  store: CredentialStore | undefined,
  env: NodeJS.ProcessEnv,
): Promise<SignIn> {
  if (isFresh(seen)) return seen;
  let latest: SignIn | undefined;
  await store?.update(CHATGPT, async (current) => {
    if (current?.type !== "oauth") return current;
    latest = isFresh(current) ? current : await refreshSignIn(current, env);
    return latest;
  });
  if (!latest) throw signedOut("was removed");
  return latest;
}
