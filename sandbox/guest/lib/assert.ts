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

class AssertionError extends Error {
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

const createCheck =
  (operator: string, holds: (actual: unknown, expected: unknown) => boolean, sign = operator): Check =>
  (actual, expected, message) => {
    if (holds(actual, expected)) return;
    const generated = message === undefined ? `Expected ${show(actual)} ${sign} ${show(expected)}` : undefined;
    raise(message, { message: generated, actual, expected, operator });
  };

function ok(actual: unknown, message?: Message): void {
  if (actual) return;
  raise(message, { message: "The expression evaluated to a falsy value", actual, expected: true, operator: "==" });
}

function ifError(actual: unknown): void {
  if (actual === undefined || actual === null) return;
  const message = `ifError got unwanted exception: ${actual instanceof Error ? actual.message : show(actual)}`;
  raise(undefined, { message, actual, expected: null, operator: "ifError" });
}

/** `expected` is a RegExp, a class, a predicate, or an object of fields that the error must have. */
function matchesExpected(error: unknown, expected: unknown): boolean {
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
type AsyncWork = Promise<unknown> | (() => Promise<unknown>);

function attempt(work: () => unknown): Outcome {
  try {
    work();
  } catch (error) {
    return { error };
  }
}

const attemptAsync = (work: AsyncWork): Promise<Outcome> =>
  (typeof work === "function" ? work() : work).then(
    () => undefined,
    (error) => ({ error }),
  );

function expectError(operator: string, what: string, outcome: Outcome, expected: unknown, message: Message): void {
  if (outcome && matchesExpected(outcome.error, expected)) return;
  const actual = outcome?.error;
  const generated = outcome ? `Expected ${show(expected)}, and got ${show(actual)}` : `Missing expected ${what}.`;
  raise(typeof expected === "string" ? expected : message, { message: generated, actual, expected, operator });
}

function expectNoError(operator: string, what: string, outcome: Outcome, expected: unknown): void {
  if (!outcome) return;
  if (!matchesExpected(outcome.error, expected)) throw outcome.error;
  raise(undefined, { message: `Got unwanted ${what}: ${String(outcome.error)}`, actual: outcome.error, operator });
}

const members = {
  AssertionError,
  ok,
  ifError,
  fail: (message?: Message): never => raise(message, { message: "Failed", operator: "fail" }),
  equal: createCheck("==", looselyEqual),
  notEqual: createCheck("!=", (a, b) => !looselyEqual(a, b)),
  strictEqual: createCheck("strictEqual", Object.is, "==="),
  notStrictEqual: createCheck("notStrictEqual", (a, b) => !Object.is(a, b), "!=="),
  deepEqual: createCheck("deepEqual", (a, b) => deeplyEqual(a, b, false), "to loosely equal"),
  notDeepEqual: createCheck("notDeepEqual", (a, b) => !deeplyEqual(a, b, false), "not to loosely equal"),
  deepStrictEqual: createCheck("deepStrictEqual", (a, b) => deeplyEqual(a, b, true), "to equal"),
  notDeepStrictEqual: createCheck("notDeepStrictEqual", (a, b) => !deeplyEqual(a, b, true), "not to equal"),
  match: createCheck("match", (a, b) => typeof a === "string" && (b as RegExp).test(a), "to match"),
  doesNotMatch: createCheck("doesNotMatch", (a, b) => typeof a === "string" && !(b as RegExp).test(a), "not to match"),
  throws: (work: () => unknown, expected?: unknown, message?: Message): void =>
    expectError("throws", "exception", attempt(work), expected, message),
  doesNotThrow: (work: () => unknown, expected?: unknown): void =>
    expectNoError("doesNotThrow", "exception", attempt(work), expected),
  rejects: async (work: AsyncWork, expected?: unknown, message?: Message): Promise<void> =>
    expectError("rejects", "rejection", await attemptAsync(work), expected, message),
  doesNotReject: async (work: AsyncWork, expected?: unknown): Promise<void> =>
    expectNoError("doesNotReject", "rejection", await attemptAsync(work), expected),
};

export const strict = Object.assign(ok.bind(undefined), members, {
  equal: members.strictEqual,
  notEqual: members.notStrictEqual,
  deepEqual: members.deepStrictEqual,
  notDeepEqual: members.notDeepStrictEqual,
});
Object.assign(strict, { strict });

export default Object.assign(ok.bind(undefined), members, { strict });
