// Matches a URL's path against the path of a `net` entry. There, `*` stands for any text within one segment, and a
// segment `**` for any number of segments.

/** Stands for a pattern's `*`, which decoding could otherwise produce. No path that is matched has a control code. */
const WILD = "\x01";
const ANY_SEGMENTS = WILD + WILD;

/** No real path is near these limits. They bound the work that a plugin can cause. */
const MAX_PATH_CHARS = 4096;
const MAX_SEGMENTS = 100;
const MAX_READINGS = 100;

/** Also decodes the overlong forms of UTF-8, such as %C0%AE for a dot, and IIS's %u002E. */
const decode = (path: string): string =>
  path
    .replace(/%(?:C([01])|(?:E0|F0%80)%8([01]))%([89AB][\dA-F])/gi, (_all, two, more, low) =>
      String.fromCharCode(Number(two ?? more) * 64 + (Number.parseInt(low, 16) & 63)),
    )
    .replace(/%u([\dA-F]{4})/gi, (_all, code) => String.fromCharCode(Number.parseInt(code, 16)))
    .replace(/(%[\dA-F]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());

/** What servers, and the proxies in front of them, do to a path. Any of these may happen, in any order, repeatedly. */
const REWRITES: ((path: string) => string)[] = [
  decode,
  (path) => path.normalize("NFKC"),
  (path) => path.replaceAll("\\", "/"),
  (path) => path.replace(/\/{2,}/g, "/"),
  // Java's servers drop each segment's parameters.
  (path) => path.replace(/;[^/]*/g, ""),
  // Windows drops the dots and spaces at the end of a name.
  (path) => path.replace(/(?<![. ])[. ]+(?=\/|$)/g, ""),
  // A path that was decoded may be parsed as a URL again, and then have a query or a host.
  (path) => path.replace(/[?#].*/s, ""),
  (path) => path.replace(/^\/\/+[^/]*\/?/, "/"),
];

const PARENT_SEGMENT = /\/\.\.[. ]*(\/|$)/;
const CONTROL_CODE = /[^ -~\u0080-\uffff]/;
const ENCODED_CONTROL_CODE = /%(?:[01][\dA-F]|u00[01][\dA-F]|(?:C0|E0%80|F0%80%80)%[89][\dA-F])/i;

/** Where these lead depends on the server, so no pattern matches them. */
const isUnsafe = (path: string): boolean =>
  PARENT_SEGMENT.test(path) || ENCODED_CONTROL_CODE.test(path) || CONTROL_CODE.test(path.replaceAll(WILD, ""));

function matchesSegment(part: string, segment: string): boolean {
  const [start = "", ...middle] = part.split(WILD);
  const end = middle.pop();
  if (end === undefined || segment === "" || segment === ANY_SEGMENTS) return part === segment;
  let at = start.length;
  for (const text of middle) {
    const found = segment.indexOf(text, at);
    if (found < 0) return false;
    at = found + text.length;
  }
  return segment.startsWith(start) && segment.endsWith(end) && at <= segment.length - end.length;
}

/** `path` may have wildcards too. Only a wildcard that is at least as wide matches one. */
function matchesAsWritten(pattern: string, path: string): boolean {
  const segments = path.split("/");
  if (segments.length > MAX_SEGMENTS) return false;
  // How many segments the pattern's parts so far can have matched, in rising order.
  let counts = [0];
  for (const part of pattern.split("/")) {
    const [fewest] = counts;
    if (fewest === undefined) return false;
    counts =
      part === ANY_SEGMENTS
        ? [...segments.keys(), segments.length].slice(fewest)
        : counts.flatMap((at) => (at < segments.length && matchesSegment(part, segments[at] ?? "") ? at + 1 : []));
  }
  return counts.includes(segments.length);
}

// Boundary: plugin -> server. The plugin spells the path, and rho can't know how the server will read it. So the path
// must match however it is read. The pattern is read the same way, so that it can name `group%2Fproject`.
function matchesEveryReading(pattern: string, path: string): boolean {
  if (pattern === `/${ANY_SEGMENTS}`) return true;
  if (path.length > MAX_PATH_CHARS) return false;
  const readings = new Map([[`${pattern}\n${path}`, { pattern, path }]]);
  for (const reading of readings.values()) {
    if (readings.size > MAX_READINGS || isUnsafe(reading.path)) return false;
    if (!matchesAsWritten(reading.pattern, reading.path)) return false;
    for (const rewrite of REWRITES) {
      const next = { pattern: rewrite(reading.pattern), path: rewrite(reading.path) };
      readings.set(`${next.pattern}\n${next.path}`, next);
    }
  }
  return true;
}

const markWildcards = (pattern: string): string => pattern.replaceAll("*", WILD);

const withUpperCaseEscapes = (path: string): string => path.replace(/%[\da-f]{2}/gi, (code) => code.toUpperCase());

/** `path` is the `pathname` of a URL, which is what is sent. */
export const matchesPath = (pattern: string, path: string): boolean =>
  matchesEveryReading(markWildcards(pattern), withUpperCaseEscapes(path));

/** Whether the path matches if a server reads it as it is. This only helps to explain a refusal. */
export const matchesPathAsSent = (pattern: string, path: string): boolean =>
  matchesAsWritten(markWildcards(pattern), withUpperCaseEscapes(path.slice(0, MAX_PATH_CHARS)));

/** Whether `wide` matches every path that `narrow` does. It may wrongly return false, but never wrongly true. */
export const pathCovers = (wide: string, narrow: string): boolean =>
  wide === narrow || matchesEveryReading(markWildcards(wide), markWildcards(narrow));

/** Spells a pattern as a URL would send it, so that "/wiki/café" matches. */
export const normalizePath = (pattern: string): string =>
  withUpperCaseEscapes(new URL(`http://host${pattern}`).pathname);

/** Returns why `pattern` can't be the path of an entry. The reason completes a sentence that starts with the entry. */
export function findPatternProblem(pattern: string): string | undefined {
  if (/[?#]/.test(pattern)) return "must have no query or fragment: rho checks only the path, so leave that part out";
  if (/[{}]|\/:\w/.test(pattern))
    return 'has a variable or a list in its path: write "*" for one segment, or two entries';
  if (/\s/.test(pattern) || CONTROL_CODE.test(pattern))
    return "has a space or a control code in its path: write a space as %20";
  if (/%(?![\da-f]{2})/i.test(pattern)) return 'has a "%" that starts no escape: write it as %25';
  if (/[^/]\*\*|\*\*[^/]/.test(pattern)) return 'must have "**" as a whole segment, like "/repos/**"';
  if (pattern === "/") return 'would allow only the front page: write "/**" for every path, or leave the slash out';
  if (/\\|\/\/|\/(\.|%2e){1,2}(\/|$)/i.test(pattern) || !matchesPath(normalizePath(pattern), normalizePath(pattern)))
    return 'must have a plain path, with no ".", "..", "//" or backslash';
  return undefined;
}
