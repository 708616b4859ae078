// Recognizes, by name, the files that a tool can make again.

/** Paths that say by their name that a tool can make them again. */
export const CACHE = [
  /(^|\/)(__pycache__|\.[^/]*cache[^/]*|\.hypothesis|\.nyc_output|\.turbo|\.gradle|\.coverage(\.[^/]+)?)(\/|$)/i,
  /(^|\/)node_modules\/\.(?!(bin|pnpm|store|package-lock\.json|modules\.yaml|yarn-[^/]*)(\/|$))/,
  /\.(tsbuildinfo|pyc)$/,
];
/** Where builds and test runs usually leave their results. */
export const OUTPUT =
  /(^|\/)(dist|build|out|target|obj|coverage|htmlcov|te?mp|logs?|(test-)?(results|reports?)|playwright-report|[^/]+\.egg-info|\.(next|nuxt|svelte-kit|astro|output|wrangler|tox|nox|te?mp))(\/|$)|(\.(log|o|class|lcov)|(^|\/)(junit|coverage)\.xml)$/;

export const isOutputPath = (path: string): boolean => OUTPUT.test(path) || CACHE.some((cache) => cache.test(path));
