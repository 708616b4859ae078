// Runs one file of Node's test suite, with small stand-ins for its test/common and for node:test. The same text runs in
// plain Node and in a plugin.

/** Resolves if the test passes. `load` is `require` for Node's modules. */
// biome-ignore lint/correctness/noUnusedVariables: the runner appends the call
async function runTest(source, load) {
  const assert = load("assert");
  const { inspect } = load("util");
  const { setTimeout } = globalThis;
  const counters = [];

  function count(work, expected, isExact) {
    if (typeof work === "number") return count(undefined, work, isExact);
    const counter = {
      calls: 0,
      expected: expected ?? 1,
      isExact,
      site: new Error("A function was called a wrong number of times."),
    };
    counters.push(counter);
    function counted(...args) {
      counter.calls++;
      return work?.apply(this, args);
    }
    return Object.defineProperties(counted, {
      name: { value: work?.name ?? "" },
      length: { value: work?.length ?? 0 },
    });
  }

  function getArrayBufferViews({ buffer, byteOffset, byteLength }) {
    const kinds = [Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array];
    return [...kinds, Float32Array, Float64Array, BigInt64Array, BigUint64Array, DataView]
      .map((Kind) => [Kind, byteLength / (Kind.BYTES_PER_ELEMENT ?? 1)])
      .filter(([, length]) => Number.isInteger(length))
      .map(([Kind, length]) => new Kind(buffer, byteOffset, length));
  }

  function invalidArgTypeHelper(value) {
    if (value == null) return ` Received ${value}`;
    if (typeof value === "function") return ` Received function ${value.name}`;
    if (typeof value === "object") {
      return ` Received ${value.constructor?.name ? `an instance of ${value.constructor.name}` : inspect(value, { depth: -1 })}`;
    }
    const shown = inspect(value);
    return ` Received type ${typeof value} (${shown.length > 28 ? `${shown.slice(0, 25)}...` : shown})`;
  }

  const common = {
    hasCrypto: true,
    hasIntl: true,
    hasOpenSSL3: true,
    hasOpenSSL: (major = 0, minor = 0) => major < 3 || (major === 3 && minor <= 5),
    isLinux: true,
    mustCall: (work, times) => count(work, times, true),
    mustCallAtLeast: (work, times) => count(work, times, false),
    mustNotCall: (message) => count(() => assert.fail(message ?? "A function should not have been called."), 0, true),
    mustSucceed: (work, times) =>
      common.mustCall(function (error, ...results) {
        assert.ifError(error);
        return work?.apply(this, results);
      }, times),
    expectsError: (expected, times) =>
      common.mustCall((error) => {
        assert.throws(() => {
          throw error;
        }, expected);
        return true;
      }, times),
    getArrayBufferViews,
    getBufferSources: (bytes) => [...getArrayBufferViews(bytes), new Uint8Array(bytes).buffer],
    invalidArgTypeHelper,
    mustNotMutateObjectDeep: (value) => value,
    platformTimeout: (ms) => ms,
    expectWarning() {},
    allowGlobals() {},
    printSkipMessage() {},
    skip: (reason) => assert.fail(`A test that skips itself is left out: ${reason}`),
  };

  const cases = [];
  function test(...args) {
    if (!args.some((arg) => arg?.skip)) cases.push(args.findLast((arg) => typeof arg === "function"));
  }
  Object.assign(test, { test, it: test, describe: test, suite: test });

  const exitListeners = [];
  for (const method of ["on", "once"]) {
    const listen = process[method];
    process[method] = (event, listener) =>
      event === "exit" ? exitListeners.push(listener) : listen.call(process, event, listener);
  }

  const require = (id) => (id.startsWith("../common") ? common : id === "node:test" ? test : load(id));
  const module = { exports: {} };
  const run = new Function("require", "module", "exports", "__filename", "__dirname", source);
  // As a CommonJS file does, the test starts outside any microtask.
  await new Promise((resolve) =>
    setImmediate(() => resolve(void run.call(module.exports, require, module, module.exports, "/test.js", "/"))),
  );
  for (const work of cases) {
    await (work.length > 1 ? new Promise((done) => work({ assert, test }, done)) : work({ assert, test }));
  }

  // A plugin has no moment at which it exits. So the test ends a little after the last call that it expects.
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const isWaiting = () => counters.some(({ calls, expected }) => calls < expected);
  for (let round = 0; round === 0 || (isWaiting() && round < 100); round++) await sleep(50);
  for (const listener of exitListeners) listener(0);
  const wrong = counters.find(({ calls, expected, isExact }) => (isExact ? calls !== expected : calls < expected));
  if (wrong) throw wrong.site;
}
