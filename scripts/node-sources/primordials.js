// Node's modules take built-ins from a table called `primordials`, under names like `ArrayPrototypePush`. Filling in
// that table would slow every plugin's start, so the build turns each name into the expression that it stands for.

/** @type {Record<string, string>} The owners that aren't globals. */
const HIDDEN_OWNERS = {
  TypedArray: "__realm.TypedArray",
  ArrayIterator: "({ prototype: __realm.getPrototypeOf([].values()) })",
  StringIterator: '({ prototype: __realm.getPrototypeOf(""[globalThis.Symbol.iterator]()) })',
};
const __realm = { TypedArray: Object.getPrototypeOf(Uint8Array), getPrototypeOf: Object.getPrototypeOf };
const OWNERS = [...Object.keys(HIDDEN_OWNERS), ...Object.getOwnPropertyNames(globalThis)];

/**
 * @param {string | symbol} key
 * @returns {string} as it appears in a primordial's name: "Push", "SymbolIterator"
 */
const capitalize = (key) =>
  (typeof key === "symbol" ? String(key.description) : `.${key}`).replace(/\.(.)/, (_, first) => first.toUpperCase());

/**
 * @param {string} object an expression
 * @param {string} member the rest of the primordial's name
 * @param {boolean} takesThis whether the function's first argument is its `this`
 * @returns {string | undefined}
 */
function findMember(object, member, takesThis) {
  const value = new Function("__realm", `return ${object}`)(__realm);
  for (const key of Object(value) === value ? Reflect.ownKeys(value) : []) {
    const name = capitalize(key);
    const keyCode = typeof key === "symbol" ? `globalThis.${key.description}` : JSON.stringify(key);
    const code = `${object}[${keyCode}]`;
    if (member === `Get${name}`) {
      if (Object.getOwnPropertyDescriptor(value, key)?.get) return `__realm.uncurryGetter(${object}, ${keyCode})`;
    }
    if (member === `${name}Apply`) return `__realm.applyBind(${code}${takesThis ? "" : `, ${object}`})`;
    if (member !== name) continue;
    if (typeof value[key] !== "function") return code;
    if (takesThis) return `__realm.uncurryThis(${code})`;
    return value === Promise ? `${code}.bind(${object})` : code;
  }
  return undefined;
}

/**
 * Returns the code for a primordial. One that Node adds itself, such as `SafeMap`, comes from lib/node/realm.ts.
 * @param {string} name
 * @param {string[]} inRealm what that file exports
 * @returns {string}
 */
export function expandPrimordial(name, inRealm) {
  if (inRealm.includes(name)) return `__realm.${name}`;
  if (name.startsWith("globalThis.")) return name;
  if (/^Safe(Weak)?(Map|Set|Ref)$/.test(name)) return `globalThis.${name.slice("Safe".length)}`;
  for (const owner of OWNERS.filter((prefix) => name.startsWith(prefix))) {
    const object = HIDDEN_OWNERS[owner] ?? `globalThis.${owner}`;
    const member = name.slice(owner.length);
    if (member === "") return object;
    const code =
      (/^Prototype./.test(member) && findMember(`${object}.prototype`, member.slice("Prototype".length), true)) ||
      findMember(object, member, owner === "TypedArray");
    if (code) return code;
  }
  throw new Error(`Node's primordial ${name} is unknown. Export it from sandbox/guest/lib/node/realm.ts.`);
}
