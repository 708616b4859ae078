// The little that the module loader needs of `node:path` and `node:url`. In a guest, those take long to load.

/** Resolves `path` against the absolute `folder`. The result has no `.`, `..` or trailing slash. */
export function resolvePath(folder: string, path: string): string {
  const names: string[] = [];
  for (const name of (path.startsWith("/") ? path : `${folder}/${path}`).split("/")) {
    if (name === "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  }
  return `/${names.join("/")}`;
}

export const parentFolder = (path: string): string => path.slice(0, path.lastIndexOf("/")) || "/";

/** Whether a specifier names a file by its path, and not a package or a built-in module. */
export const isPath = (specifier: string): boolean => /^\.{0,2}\/|^\.{1,2}$/.test(specifier);

export const toFileUrl = (path: string): string => `file://${encodeURI(path).replace(/[?#]/g, encodeURIComponent)}`;

/** Turns a `file:` URL, or a relative one, into a path. */
export const decodeUrlPath = (url: string): string => decodeURIComponent(url.replace(/^file:(\/\/[^/]*)?|[?#].*/g, ""));

export const parsePackageName = (specifier: string): string => /^(@[^/]+\/)?[^/]*/.exec(specifier)?.[0] ?? specifier;
