// Combines the permissions of every kind of effect. Each one (`read`, `net`...) is defined in its folder in effects/.
import type { AnyKind } from "./effects/kind.ts";
import { KINDS } from "./effects/kinds.ts";
import type { Observer } from "./effects/observer.ts";
import type { Permission, ReportProblem, Split, Trait } from "./effects/permission.ts";

type Merged<Kinds> = Kinds extends readonly [{ permissions: infer Own }, ...infer Rest] ? Own & Merged<Rest> : unknown;
type Defined = Merged<typeof KINDS>;

export type Permissions = { [Key in keyof Defined]: Defined[Key]["none"] };

/** Maps each key of a plugin's `permissions`, such as `read`, to its definition, in the order of `KINDS`. */
export const PERMISSIONS: Record<keyof Permissions, Permission<object>> = Object.assign(
  {},
  ...KINDS.map((kind: AnyKind) => kind.permissions),
);

export const PERMISSION_KEYS = Object.keys(PERMISSIONS) as (keyof Permissions)[];

/** The keys that a plugin may write in its `permissions`. */
export const DECLARED_KEYS = PERMISSION_KEYS.filter((key) => !PERMISSIONS[key].isDerived);

export const NO_PERMISSIONS = Object.fromEntries(
  PERMISSION_KEYS.map((key) => [key, PERMISSIONS[key].none]),
) as Permissions;

export const isEmpty = (declared: object): boolean => Object.keys(declared).length === 0;

export const hasTrait = (key: string, ...traits: Trait[]): boolean =>
  Object.hasOwn(PERMISSIONS, key) &&
  PERMISSIONS[key as keyof Permissions].traits.some((trait) => traits.includes(trait));

/** Whether any permission with one of these traits is declared. */
export const declaresTrait = (permissions: Permissions, ...traits: Trait[]): boolean =>
  PERMISSION_KEYS.some((key) => hasTrait(key, ...traits) && !isEmpty(permissions[key]));

export function parsePermissions(given: Partial<Permissions>, complain: ReportProblem): Permissions {
  const parsed = {} as Record<keyof Permissions, object>;
  for (const key of PERMISSION_KEYS)
    parsed[key] = PERMISSIONS[key].parse(given[key] ?? NO_PERMISSIONS[key], complain, parsed);
  return parsed as Permissions;
}

/** The permissions that observed calls used, those that they didn't, and the smallest set that would allow them. */
export type Needs = Split<Partial<Permissions>>;

export function findNeeds(declared: Permissions, observer: Observer): Needs {
  const splits = PERMISSION_KEYS.map(
    (key) => [key, PERMISSIONS[key].split(declared[key], observer.used(key), observer)] as const,
  );
  const gather = (part: keyof Needs): Partial<Permissions> =>
    Object.fromEntries(splits.flatMap(([key, split]) => (isEmpty(split[part]) ? [] : [[key, split[part]]])));
  return { used: gather("used"), unused: gather("unused"), smallest: gather("smallest") };
}
