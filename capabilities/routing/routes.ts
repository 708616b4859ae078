// The `routes` setting, which sends a prompt or a task to another model or agent. A project can't set it.
import * as Type from "typebox/type";
import { errorMessage } from "../../base/errors.ts";
import { strictObject } from "../../base/schema.ts";

/** The name of the runtime that is rho's own agent. */
export const OWN = "rho";

const text = Type.Optional(Type.String({ minLength: 1 }));

/** Without a `runtime`, the model runs in rho's own agent. */
const TARGET = strictObject({ runtime: text, model: text });

const ROUTE = strictObject({
  /** If absent, the route applies to both prompts and tasks. */
  for: Type.Optional(Type.Enum(["prompt", "task"])),
  /** A regular expression that ignores case. Without one, everything matches. */
  match: text,
  ...TARGET.properties,
  fallback: Type.Optional(TARGET),
});

export const ROUTES = Type.Array(ROUTE);

export type Target = Type.Static<typeof TARGET>;
export type Route = Type.Static<typeof ROUTE>;

const compilePattern = ({ match = "" }: Route): RegExp => new RegExp(match, "im");

/** Checks what the schema can't express. */
export function findRouteProblems(routes: Route[]): string[] {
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

/** `number` is the route's position in the settings, counted from 1. */
export type NumberedRoute = Route & { number: number };

/** Numbers the routes. With `ownAgentOnly`, it drops each route and each fallback that names another agent. */
export function selectRoutes(routes: Route[], ownAgentOnly: boolean): NumberedRoute[] {
  const isAllowed = ({ runtime = OWN }: Target): boolean => !ownAgentOnly || runtime === OWN;
  return routes.flatMap(({ fallback, ...route }, index) =>
    isAllowed(route) ? { ...route, ...(fallback && isAllowed(fallback) && { fallback }), number: index + 1 } : [],
  );
}

export const findRoute = (routes: NumberedRoute[], kind: "prompt" | "task", text: string): NumberedRoute | undefined =>
  routes.find((route) => isFor(route, kind) && compilePattern(route).test(text));

export const describeTarget = ({ runtime = OWN, model }: Target): string =>
  runtime === OWN ? (model ?? "rho's own agent") : model ? `${runtime}/${model}` : runtime;
