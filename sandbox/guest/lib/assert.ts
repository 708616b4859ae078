import { deeplyEqual, looselyEqual } from "./util/equal.ts";

type Message = string | Error | undefined;
type Check = (actual: unknown, expected: unknown, message?: Message) => void;
interface Failure {
  message?: string;
  actual?: unknown;
  expected?: unknown;
  operator?: string;
}

const show = (value: unknown): string =>
  (require("./inspect.ts") as typeof import("./inspect.ts")).inspect(value, { depth: 6 });

export class AssertionError extends Error {
  constructor({ message, actual, expected, operator }: Failure) {
    super(message ?? `${show(actual)} ${operator} ${show(expected)}`);
    Object.assign(this, { generatedMessage: message === undefined, code: "ERR_ASSERTION", actual, expected, operator });
  }
}
AssertionError.prototype.name = "AssertionError";

function raise(message: Message, failure: Failure): never {
  if (message instanceof Error) throw message;
  const error = new AssertionError({ ...failure, message: message ?? failure.message });
  throw Object.assign(error, { generatedMessage: message === undefined });
}

const check =
  (operator: string, holds: (actual: unknown, expected: unknown) => boolean, sign = operator): Check =>
  (actual, expected, message) => {
    if (holds(actual, expected)) return;
    const generated = message === undefined ? `Expected ${show(actual)} ${sign} ${show(expected)}` : undefined;
    raise(message, { message: generated, actual, expected, operator });
  };

export function ok(actual: unknown, message?: Message): void {
  if (actual) return;
  raise(message, { message: "The expression evaluated to a falsy value", actual, expected: true, operator: "==" });
}

export const fail = (message?: Message): never => raise(message, { message: "Failed", operator: "fail" });
export const equal = check("==", looselyEqual);
export const notEqual = check("!=", (a, b) => !looselyEqual(a, b));
export const strictEqual = check("strictEqual", Object.is, "===");
export const notStrictEqual = check("notStrictEqual", (a, b) => !Object.is(a, b), "!==");
export const deepEqual = check("deepEqual", (a, b) => deeplyEqual(a, b, false), "to loosely equal");
export const notDeepEqual = check("notDeepEqual", (a, b) => !deeplyEqual(a, b, false), "not to loosely equal");
export const deepStrictEqual = check("deepStrictEqual", (a, b) => deeplyEqual(a, b, true), "to equal");
export const notDeepStrictEqual = check("notDeepStrictEqual", (a, b) => !deeplyEqual(a, b, true), "not to equal");
export const match = check(
  "match",
  (text, pattern) => typeof text === "string" && (pattern as RegExp).test(text),
  "to match",
);
export const doesNotMatch = check(
  "doesNotMatch",
  (text, pattern) => typeof text === "string" && !(pattern as RegExp).test(text),
  "not to match",
);

export function ifError(actual: unknown): void {
  if (actual === undefined || actual === null) return;
  const message = `ifError got unwanted exception: ${actual instanceof Error ? actual.message : show(actual)}`;
  raise(undefined, { message, actual, expected: null, operator: "ifError" });
}

/** `expected` is a pattern, a class, a function that judges, or the fields to find. */
function fits(error: unknown, expected: unknown): boolean {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    if (expected.prototype && error instanceof expected) return true;
    return expected !== Error && !(expected.prototype instanceof Error) && expected(error) === true;
  }
  if (typeof expected !== "object" || expected === null) return true;
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  return keys.every((key) => {
    const [found, wanted] = [Reflect.get(Object(error), key), Reflect.get(expected, key)];
    return wanted instanceof RegExp && typeof found === "string"
      ? wanted.test(found)
      : deeplyEqual(found, wanted, true);
  });
}

type Outcome = { error: unknown } | undefined;

function attempt(work: () => unknown): Outcome {
  try {
    work();
  } catch (error) {
    return { error };
  }
}

const settle = (work: Promise<unknown> | (() => Promise<unknown>)): Promise<Outcome> =>
  (typeof work === "function" ? work() : work).then(
    () => undefined,
    (error) => ({ error }),
  );

function expectError(operator: string, what: string, outcome: Outcome, expected: unknown, message: Message): void {
  if (outcome && fits(outcome.error, expected)) return;
  const generated = outcome
    ? `Expected ${show(expected)}, and got ${show(outcome.error)}`
    : `Missing expected ${what}.`;
  raise(typeof expected === "string" ? expected : message, {
    message: generated,
    actual: outcome?.error,
    expected,
    operator,
  });
}

function expectNone(operator: string, what: string, outcome: Outcome, expected: unknown): void {
  if (!outcome) return;
  if (!fits(outcome.error, expected)) throw outcome.error;
  raise(undefined, { message: `Got unwanted ${what}: ${String(outcome.error)}`, actual: outcome.error, operator });
}

export const throws = (work: () => unknown, expected?: unknown, message?: Message): void =>
  expectError("throws", "exception", attempt(work), expected, message);
export const doesNotThrow = (work: () => unknown, expected?: unknown): void =>
  expectNone("doesNotThrow", "exception", attempt(work), expected);
export const rejects = async (
  work: Parameters<typeof settle>[0],
  expected?: unknown,
  message?: Message,
): Promise<void> => expectError("rejects", "rejection", await settle(work), expected, message);
export const doesNotReject = async (work: Parameters<typeof settle>[0], expected?: unknown): Promise<void> =>
  expectNone("doesNotReject", "rejection", await settle(work), expected);

const members = {
  AssertionError,
  ok,
  fail,
  equal,
  notEqual,
  strictEqual,
  notStrictEqual,
  deepEqual,
  notDeepEqual,
  deepStrictEqual,
  notDeepStrictEqual,
  match,
  doesNotMatch,
  ifError,
  throws,
  doesNotThrow,
  rejects,
  doesNotReject,
};

export const strict = Object.assign(ok.bind(undefined), members, {
  equal: strictEqual,
  notEqual: notStrictEqual,
  deepEqual: deepStrictEqual,
  notDeepEqual: notDeepStrictEqual,
});
Object.assign(strict, { strict });

export default Object.assign(ok.bind(undefined), members, { strict });
