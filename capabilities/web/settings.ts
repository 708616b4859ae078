import type { Redact } from "../../base/secrets/json.ts";
import type { Resolver } from "../../sandbox/effects/http/network.ts";
import { object } from "../schema.ts";
import type { Hosts } from "../shell/hosts.ts";

/** The user's own. No project sets them. */
export interface WebSettings {
  /** Hosts to fetch from without asking: "*" is any public one, and a private address needs its own entry. */
  allow?: string[];
  searchUrl?: string;
}

export const WEB_SETTINGS: object = object(
  { allow: { type: "array", items: { type: "string" } }, searchUrl: { type: "string", pattern: "^https?://[^/]" } },
  [],
);

export interface WebOptions extends WebSettings {
  /** The hosts that a person has allowed for this project. */
  hosts: Hosts;
  redact: Redact;
  resolve?: Resolver;
}
