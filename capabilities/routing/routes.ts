import { errorMessage } from "../../base/errors.ts";
import { object } from "../schema.ts";

/** The runtime of rho's own agent. */
export const OWN = "rho";

/** With only a model, the runtime is rho's own. */
export interface Target {
  runtime?: string;
  model?: string;
}

/** Only the user's own settings hold these. */
export interface Route extends Target {
  /** Both, unless it says. */
  for?: "prompt" | "task";
  /** A regular expression, in any letter case. Without one, everything matches. */
  match?: string;
  fallback?: Target;
}

const text = { type: "string", minLength: 1 };
const target = { runtime: text, model: text };

export const ROUTES: object = {
  type: "array",
  items: object({ for: { enum: ["prompt", "task"] }, match: text, ...target, fallback: object(target, []) }, []),
};

const compilePattern = ({ match = "" }: Route): RegExp => new RegExp(match, "im");

/** What their schema can't say. */
export function faultsOf(routes: Route[]): string[] {
  const isEmpty = ({ runtime, model }: Target): boolean => !runtime && !model;
  return routes.flatMap((route, index) => {
    const name = `route ${index + 1}`;
    if (isEmpty(route)) return `${name} needs a runtime or a model`;
    if (route.fallback && isEmpty(route.fallback)) return `the fallback of ${name} needs a runtime or a model`;
    try {
      compilePattern(route);
      return [];
    } catch (error) {
      return `the match of ${name} is wrong (${errorMessage(error)})`;
    }
  });
}

export const isFor = (route: Route, kind: "prompt" | "task"): boolean => (route.for ?? kind) === kind;

/** `number` is its place in the settings, from 1. */
export type Numbered = Route & { number: number };

/** The routes to follow. With `staysHere`, whatever names another agent is left out: a route, or only its fallback. */
export function followed(routes: Route[], staysHere: boolean): Numbered[] {
  const isOpen = ({ runtime = OWN }: Target): boolean => !staysHere || runtime === OWN;
  return routes.flatMap(({ fallback, ...route }, index) =>
    isOpen(route) ? { ...route, ...(fallback && isOpen(fallback) && { fallback }), number: index + 1 } : [],
  );
}

/** The first that fits. */
export const findRoute = (routes: Numbered[], kind: "prompt" | "task", text: string): Numbered | undefined =>
  routes.find((route) => isFor(route, kind) && compilePattern(route).test(text));

export const describeTarget = ({ runtime = OWN, model }: Target): string =>
  runtime === OWN ? (model ?? "rho's own agent") : model ? `${runtime}/${model}` : runtime;
