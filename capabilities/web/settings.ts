import * as Type from "typebox/type";
import { strictObject } from "../../base/schema.ts";
import type { Resolver } from "../../sandbox/effects/http/network.ts";
import type { Hosts } from "../shell/hosts.ts";

/** `web` in the user's settings. A project can't set it. */
export type WebSettings = Type.Static<typeof WebSettings>;
export const WebSettings = strictObject({
  /** Hosts to fetch from without asking: "*" is any public one, and a private address needs its own entry. */
  allow: Type.Optional(Type.Array(Type.String())),
  searchUrl: Type.Optional(Type.String({ pattern: "^https?://[^/]" })),
});

export interface WebOptions extends WebSettings {
  /** The hosts that a person has allowed for this project. */
  hosts: Hosts;
  /** Names the user's proxy. */
  env: NodeJS.ProcessEnv;
  resolve?: Resolver;
}
