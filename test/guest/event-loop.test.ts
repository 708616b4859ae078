import { sameAsNode } from "./compare.ts";

const LOG = "const seen = []; const log = (word) => () => seen.push(word);";

sameAsNode({
  "ticks run before promises in a callback, and after them in a promise": `${LOG}
    const both = (where) => {
      Promise.resolve().then(() => { seen.push(where + " promise"); process.nextTick(log(where + " late tick")); }).then(log(where + " second promise"));
      process.nextTick(() => { seen.push(where + " tick"); process.nextTick(log(where + " inner tick")); queueMicrotask(log(where + " microtask")); });
    };
    await null; both("async");
    setImmediate(both, "first"); setImmediate(both, "second");
    await timers.setImmediate();
    setTimeout(both, 1, "timer"); await timers.setTimeout(1);
    return seen;`,
  "an immediate waits for the next turn, and a chain of them starves no timer or file": `${LOG}
    await new Promise((resolve) => setTimeout(() => {
      setTimeout(() => resolve(seen.push("timeout")));
      setImmediate(() => { seen.push("a"); process.nextTick(log("tick")); clearImmediate(cleared); });
      const cleared = setImmediate(log("never")); setImmediate(log("b"));
    }));
    let left = 2;
    setTimeout(() => left--, 3); fsp.readdir(".").then(() => left--);
    while (left > 0) await timers.setImmediate();
    return seen;`,
  "timers and immediates are Node's objects": `
    const timeout = setTimeout(() => {}, 1000), immediate = setImmediate(() => {});
    const state = () => [timeout, immediate].map((it) => [it.constructor.name, it.hasRef(), it._destroyed]);
    const states = [state(), timeout._idleTimeout]; timeout.unref(); immediate.unref(); states.push(state());
    clearTimeout(String(+timeout)); immediate[Symbol.dispose](); states.push(state());
    let count = 0;
    const again = await new Promise((resolve) => setTimeout(function () { ++count < 3 ? this.refresh() : resolve(this); }));
    clearTimeout(again); again.refresh(); await timers.setTimeout(3);
    return [states, count, await failures([() => setTimeout("code"), () => setImmediate(), () => process.nextTick(1), () => queueMicrotask(), () => clearTimeout(Symbol())])];`,
});
