// A confined git can't read the user's configuration, which may hold tokens. It gets a "view" instead: the settings
// that decide what git stores and checks out, so that it makes the same commits and files as the user's own git.

import { existsSync, readFileSync, statSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { writeAtomically } from "../../base/atomic-write.ts";
import { isFile } from "../../base/files.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { findCommonFolder, findGitFolder } from "../../base/repository.ts";
import { settingsAsVariables } from "./git-programs.ts";
import { expandHome, formatSettings, type GitSetting } from "./git-settings.ts";
import type { GitView, Rules } from "./job.ts";

const COPIED_SETTINGS = [
  /^filter\..+\.(clean|smudge|process|required)$/s,
  /^merge\.(.+\.(name|driver|recursive)|default|renormalize|conflictstyle|ff|renames|directoryrenames)$/s,
  /^core\.(autocrlf|eol|safecrlf|checkroundtripencoding|filemode|symlinks|ignorecase|precomposeunicode)$/,
  /^(core\.(whitespace|commentchar|commentstring|sharedrepository)|apply\.whitespace|commit\.cleanup|attr\.tree)$/,
  /^(i18n\.commitencoding|init\.default(branch|objectformat)|pull\.(rebase|ff)|lfs\.(storage|fetch(in|ex)clude))$/,
];
const IDENTITY = /^(user|author|committer)\.(name|email)$/;
const COMMAND = /^(filter\..+\.(clean|smudge|process)|merge\..+\.driver)$/s;
const HOME_IN_COMMAND = /(?<=^|\s)~(?=\/)|\$HOME\b|\$\{HOME\}/g;
const WORD = /"([^"]*)"|'([^']*)'|[^\s"']+/g;
const ATTRIBUTE_LINE = /\s[-!]?(filter|merge|diff|text|eol|crlf|binary|ident|working-tree-encoding)(=\S+)?(\s|$)/;

const DEFAULTS = {
  "user.name": "rho",
  "user.email": "rho@localhost",
  // Without this, `git switch` to a remote branch would fail, because it can't write the configuration.
  "branch.autosetupmerge": "false",
};

const lastValues = (settings: GitSetting[]): Record<string, string> =>
  Object.fromEntries(settings.map(({ key, value }) => [key, value]));

/**
 * When a filter that is not `required` fails, git stores the file unfiltered and succeeds. A filter that works for the
 * user may fail when confined, so each is made required, with `cat` for any direction that it leaves out.
 */
function requireFilters(values: Record<string, string>): Record<string, string> {
  const names = new Set(Object.keys(values).flatMap((key) => /^filter\..+(?=\.\w+$)/s.exec(key) ?? []));
  const entries = [...names].flatMap((name) => {
    const [process, clean, smudge] = ["process", "clean", "smudge"].map((part) => values[`${name}.${part}`]);
    if (!(process ?? (clean || smudge))) return [];
    const missing = process ? [] : ["clean", "smudge"].filter((part) => !values[`${name}.${part}`]);
    return [[`${name}.required`, "true"], ...missing.map((part) => [`${name}.${part}`, "cat"])];
  });
  return Object.fromEntries(entries);
}

/** Finds the executable files that a command names by absolute path. */
const findNamedPrograms = (command: string): string[] =>
  [...command.matchAll(WORD)]
    .map(([word, double, single]) => double ?? single ?? word)
    .filter((word) => isAbsolute(word) && isFile(word) && statSync(word).mode & 0o111)
    .map((word) => realPath(word));

/** Chooses the configuration for a git that runs under `rules`. With `commits`, it includes the user's identity. */
export function createGitView(
  { root, writable, readOnly }: Rules,
  settings: GitSetting[],
  env: NodeJS.ProcessEnv,
  { commits }: { commits: boolean },
): GitView {
  const common = realPath(findCommonFolder(findGitFolder(root)));
  const isFromProject = ({ file }: GitSetting): boolean =>
    file !== undefined && [root, common].some((folder) => isWithin(folder, realPath(file)));
  const isFromUser = (setting: GitSetting): boolean =>
    /^(system|global)$/.test(setting.scope) || !isFromProject(setting);
  const relevant = settings.filter(
    ({ key }) => COPIED_SETTINGS.some((one) => one.test(key)) || (commits && IDENTITY.test(key)),
  );
  const actual = lastValues(relevant);
  const expandCommand = (key: string, value: string): string =>
    COMMAND.test(key) ? value.replace(HOME_IN_COMMAND, () => expandHome("~", env)) : value;
  const wanted = Object.entries({ ...actual, ...requireFilters(actual) }).map(
    ([key, value]) => [key, expandCommand(key, value)] as const,
  );
  // A confined git also reads the repository's own configuration, which wins over the one in its home folder.
  const own = lastValues(settings.filter((setting) => !isFromUser(setting)));
  const users = lastValues(relevant.filter(isFromUser));

  // Boundary: project -> host. If the project's config names the file, it could be a key, so only attribute lines pass.
  const readListFile = (key: string, usual: string): string | undefined => {
    const setting = settings.findLast((one) => one.key === key);
    const named = setting?.value ?? join(env.XDG_CONFIG_HOME || "~/.config", "git", usual);
    const given = resolve(root, expandHome(named, env));
    const file = realPath(given);
    // A link from inside the project to outside it is not followed: a command could have aimed it at any file.
    if (!isFile(file) || (isWithin(root, given) && !isWithin(root, file))) return undefined;
    if (!setting || !isFromProject(setting)) return readFileSync(file, "utf8");
    if (usual !== "attributes" || isWithin(root, file)) return undefined;
    const lines = readFileSync(file, "utf8").split("\n");
    return lines.filter((line) => ATTRIBUTE_LINE.test(line)).join("\n");
  };
  const createList = (key: string, name: string): GitView["lists"][number] => ({
    key,
    name,
    text: readListFile(key, name),
    overrides: key in own,
  });

  const lfs = join(common, "lfs");
  const isInside = (folders: string[]): boolean => folders.some((folder) => isWithin(folder, lfs));
  const usesLfs = Object.keys(actual).some((key) => key.startsWith("filter.lfs.")) && !actual["lfs.storage"];
  const commands = wanted.filter(([key]) => COMMAND.test(key) && key in users && !(key in own));
  return {
    settings: {
      ...(commits && DEFAULTS),
      ...Object.fromEntries(wanted.filter(([key]) => key in users || !(key in own))),
    },
    overrides: Object.fromEntries(wanted.filter(([key, value]) => key in own && own[key] !== value)),
    lists: [createList("core.excludesfile", "ignore"), createList("core.attributesfile", "attributes")],
    systemFile: settings.find(({ scope }) => scope === "system")?.file,
    programs: commands.flatMap(([, command]) => findNamedPrograms(command)),
    readOnlyLfs: usesLfs && existsSync(lfs) && (!isInside(writable) || isInside(readOnly)) ? common : undefined,
  };
}

/** Writes the view's files, and returns git's variables. No confined program may have been able to write in `home`. */
export async function installGitView(view: GitView, home: string, temp: string): Promise<Record<string, string>> {
  const write = async (name: string, text: string): Promise<string> => {
    const file = join(home, name);
    // An unchanged file is left alone, since another command of the same shell may be reading it.
    if (!isFile(file) || readFileSync(file, "utf8") !== text) await writeAtomically(file, text);
    return file;
  };
  const [settings, overrides] = [{ ...view.settings }, { ...view.overrides }];
  for (const list of view.lists) {
    if (list.text === undefined) continue;
    (list.overrides ? overrides : settings)[list.key] = await write(`.git${list.name}`, list.text);
  }
  const config = await write(".gitconfig", formatSettings(Object.entries(settings)));
  // The settings are also included from git's system file, so that they apply even if a command changes HOME.
  const included = [view.systemFile ?? [], config].flat().map((file) => ["include.path", file] as const);
  const variables: Record<string, string> = {
    GIT_CONFIG_SYSTEM: await write(".gitconfig-system", formatSettings(included)),
  };
  if (view.readOnlyLfs) {
    // Git LFS writes to its store even for `git status`, so it gets a temporary one. It still reads the real store,
    // which it finds beside the alternate object folder.
    overrides["lfs.storage"] = join(temp, ".git-lfs");
    variables.GIT_ALTERNATE_OBJECT_DIRECTORIES = JSON.stringify(join(view.readOnlyLfs, "objects"));
  }
  return { ...variables, ...(Object.keys(overrides).length > 0 && settingsAsVariables(overrides)) };
}
