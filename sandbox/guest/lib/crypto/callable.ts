/** Lets a class be called without `new`, as the older classes of node:crypto can. */
export function callable<T extends new (...args: never[]) => object>(Class: T): T {
  const proxy = new Proxy(Class, { apply: (_class, _this, args) => Reflect.construct(Class, args) });
  Class.prototype.constructor = proxy;
  return proxy;
}
