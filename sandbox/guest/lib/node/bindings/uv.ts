// libuv's error numbers, which the build copies from Node.
const { errors } = require("node/system-errors") as { errors: [number, [name: string, message: string]][] };

const byNumber = new Map(errors);

export default {
  ...Object.fromEntries(errors.map(([number, [name]]) => [`UV_${name}`, number])),
  getErrorMap: (): Map<number, [string, string]> => new Map(errors),
  errname: (number: number): string => byNumber.get(number)?.[0] ?? `Unknown system error ${number}`,
  getErrorMessage: (number: number): string => byNumber.get(number)?.[1] ?? `Unknown system error ${number}`,
};
