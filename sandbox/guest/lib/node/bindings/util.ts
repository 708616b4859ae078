import { getTag } from "../../shared/tags.ts";

export const constants = { ALL_PROPERTIES: 0, ONLY_ENUMERABLE: 2, SKIP_SYMBOLS: 16, kPending: 0, kRejected: 2 };

/** V8's private symbols are invisible. These are not, so the modules that would set one are patched or replaced. */
export const privateSymbols: Record<string, symbol> = {
  arrow_message_private_symbol: Symbol("arrowMessage"),
  decorated_private_symbol: Symbol("decorated"),
};

/** Listing a list's keys creates a string for each element. Past this length, only symbols are listed. */
const MAX_LISTED_LENGTH = 100_000;
const isIndex = (key: string): boolean => /^(0|[1-9]\d*)$/.test(key) && Number(key) < 2 ** 32 - 1;

export function getOwnNonIndexProperties(list: ArrayLike<unknown>, filter: number): (string | symbol)[] {
  const isHuge = list.length > MAX_LISTED_LENGTH && MAX_LISTED_LENGTH in list;
  const names = isHuge ? [] : Object.getOwnPropertyNames(list);
  const keys = [
    ...names.slice(names.findLastIndex(isIndex) + 1),
    ...(filter & constants.SKIP_SYMBOLS ? [] : Object.getOwnPropertySymbols(list)),
  ];
  const isEnumerable = (key: string | symbol): boolean => Object.prototype.propertyIsEnumerable.call(list, key);
  return filter & constants.ONLY_ENUMERABLE ? keys.filter(isEnumerable) : keys;
}

export const getConstructorName = (value: object): string => getTag(value);

/** JavaScript can't see through a proxy, so one is printed as the object that it acts as. */
export const getProxyDetails = (): undefined => undefined;

/** Nor can it list a weak collection, or an iterator without using it up. */
export const previewEntries = (_value: object, withKind?: boolean): unknown[] => (withKind ? [[], false] : []);

/** Node warns of some deprecated calls only outside packages. A bundle doesn't say whose code is running. */
export const isInsideNodeModules = (): boolean => true;

export const parseEnv = (text: string): object =>
  (require("../../dotenv.ts") as typeof import("../../dotenv.ts")).parse(text);

export function getCallSites(count: number): object[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder: { stack?: NodeJS.CallSite[] } = {};
  Object.assign(Error, { stackTraceLimit: count + 1, prepareStackTrace: (_: Error, sites: unknown) => sites });
  Error.captureStackTrace(holder, getCallSites);
  const sites = holder.stack?.slice(1) ?? [];
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return sites.map((site) => ({
    functionName: site.getFunctionName() ?? "",
    scriptId: "0",
    scriptName: site.getFileName() ?? "",
    lineNumber: site.getLineNumber(),
    columnNumber: site.getColumnNumber(),
    column: site.getColumnNumber(),
  }));
}
