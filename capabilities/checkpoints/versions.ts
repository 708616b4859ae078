/** The state of one path at one moment. `undefined` means that nothing was there. */
export type Version = FileVersion | FolderVersion | LinkVersion | RefVersion;

export interface FileVersion {
  kind: "file";
  mode: number;
  size: number;
  /** The id of its copy in the content store. */
  copy?: string;
  /** A file that is too large to copy is kept by a hard link, if the disk allows. This is that link's id. */
  link?: string;
  /** Tells apart the versions of a file that has no copy. Git's objects, which never change, have none. */
  mtimeMs?: number;
  /** For git's index: a hash of what is staged. The bytes can't be compared, since even `git status` changes them. */
  staged?: string;
  isDatabase?: true;
}

export interface FolderVersion {
  kind: "folder";
  mode: number;
  /** Why the folder's content is not copied. */
  skipped?: "regenerable" | "unreadable" | "too_many";
}

export interface LinkVersion {
  kind: "link";
  /** The target, decoded as Latin-1, since it need not be valid UTF-8. */
  target: string;
}

/** A branch, a tag or HEAD, whether git has it in a file of its own or in `packed-refs`. */
export interface RefVersion {
  kind: "ref";
  value: string;
}

/** A change to one path. Equal versions record a related file's state, such as HEAD's when a branch moved. */
export interface Change {
  name: string;
  before: Version | undefined;
  after: Version | undefined;
}

/** Returns a key that is equal for two versions exactly if they count as the same. */
export function toVersionKey(version: Version | undefined): string | undefined {
  switch (version?.kind) {
    case "file":
      return version.staged ?? `${version.mode} ${version.copy ?? `${version.size} ${version.mtimeMs}`}`;
    case "folder":
      return `folder ${version.mode}`;
    case "link":
      return `link ${version.target}`;
    case "ref":
      return `ref ${version.value}`;
    default:
      return undefined;
  }
}

export const isSameVersion = (a: Version | undefined, b: Version | undefined): boolean =>
  toVersionKey(a) === toVersionKey(b);

/** The folders above a name, nearest first. */
export function* foldersAbove(name: string): Generator<string> {
  for (let end = name.lastIndexOf("/"); end > 0; end = name.lastIndexOf("/", end - 1)) yield name.slice(0, end);
}

/** Whether `names` has that name, or a folder above it. */
export const isAtOrUnder = (names: ReadonlySet<string>, name: string): boolean =>
  names.has(name) || foldersAbove(name).some((folder) => names.has(folder));
