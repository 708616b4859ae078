// Judges `read` and `write` entries for the review, by what they name and by the files that they match now.
import { basename } from "node:path";
import { braceExpand } from "minimatch";
import { isOutputPath } from "../../confine/view/output.ts";
import { holdsKey, isNamedLikeKey } from "../../secrets/holds-key.ts";
import { findLeak, type RiskContext, type Risks } from "../risk.ts";
import { compileGlob } from "./globs.ts";

/** Files that a shell, a build tool, an editor or CI runs, or takes commands from. */
const RUNS_LATER = [
  /\.([cm]?[jt]sx?|vue|svelte|astro|py|pth|rb|go|rs|java|kts?|swift|php|cs|c|cc|cpp|h|hpp|lua|pl|exs?)$/i,
  /\.(sh|bash|zsh|fish|ps1|bat|cmd|mk|cmake|gradle|tf|nix|service|gemspec)$/i,
  /(^|\/)(package(-lock)?\.json|deno\.jsonc?|composer\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|pom\.xml)$/i,
  /(^|\/)(pyproject\.toml|Cargo\.toml|setup\.cfg|tox\.ini|requirements[\w.-]*\.txt|go\.mod|CMakeLists\.txt)$/i,
  /(^|\/)((GNU)?Make|Just|Rake|Gem|Proc|Jenkins|Vagrant|Docker|Container|Task)file(\.[\w.]+)?$/i,
  /(^|\/)((docker-)?compose[\w.-]*|\.?lefthook|(azure|bitbucket)-pipelines)\.ya?ml$/i,
  /(^|\/)\.(gitlab-ci|travis|pre-commit-config)\.ya?ml$|(^|\/)\.(env(rc|\.[^/]*)?|gitattributes|gitmodules)$/i,
  /(^|\/)\.[\w-]+rc(\.\w+)?$/,
  /(^|\/)\.(github\/(workflows|actions)|circleci|buildkite|ci|githooks|devcontainer|vscode|idea|cargo|yarn)\//i,
  /^(bin|scripts|hooks)\/[^./]+$/,
];

/** Files that most projects have, or would run if they appeared. A glob that matches one needn't find it on disk. */
const USUAL_CODE = [
  ...["package.json", "Makefile", "pyproject.toml", "compose.yaml", ".envrc", ".github/workflows/ci.yml"],
  ...["src/index.js", "lib/index.js", "app/index.js", "test/index.js", "tests/index.js"],
];

const runsLater = (path: string): boolean => RUNS_LATER.some((pattern) => pattern.test(path));

/** Makes up paths that a glob matches, such as "keys/config.pem" for "keys/*.pem", to judge it by its own words. */
const listSamples = (glob: string): string[] =>
  braceExpand(glob).flatMap((one) => {
    const plain = one.replace(/\[(.)[^\]]*\]/g, "$1").replaceAll("\\", "");
    return ["config", "env", ""].map((filler) => plain.replace(/[*?]+/g, filler));
  });

const nameSome = ([first, ...rest]: string[]): string =>
  rest.length > 0 ? `${first} and ${rest.length} more` : (first ?? "");

export function findReadRisks(glob: string, context: RiskContext): Risks {
  const files = context.listFiles(glob);
  const keys = files.filter(({ path, real }) => holdsKey(path, real)).map(({ path }) => path);
  // What a tool returns goes to a model, and a plugin can encode a key so that redaction misses it.
  if (keys.length > 0) return { "sends data out": `it can read the key in ${nameSome(keys)}, and return it` };
  const isKnownFile = files[0]?.path === glob;
  if (!isKnownFile && listSamples(glob).some(isNamedLikeKey))
    return { "sends data out": "files of that name hold keys, which it can return" };
  return findLeak("these files", context);
}

const listWritable = (glob: string, { listFiles }: Pick<RiskContext, "listFiles">): string[] =>
  listFiles(glob).flatMap(({ path, isProtected }) => (isProtected ? [] : path));

/** Returns the reason why a file that `glob` lets a plugin write may be run, if there is one. */
export function findCodeRisk(glob: string, context: Pick<RiskContext, "listFiles">): string | false {
  const present = listWritable(glob, context).find((path) => runsLater(path) && !isReport(path));
  const matcher = compileGlob(glob);
  const example = present ?? USUAL_CODE.find((path) => matcher.match(path));
  if (example === glob) return "other programs run it, or take commands from it";
  if (example) return `it can change what other programs run, such as ${example}`;
  return listSamples(glob).some(runsLater) && "other programs run such files, or take commands from them";
}

/** Coverage reports come with scripts for their own pages. */
const isReport = (path: string): boolean => /(^|\/)(coverage|htmlcov|[\w-]*reports?)\//.test(path);

export function findWriteRisks(glob: string, context: RiskContext): Risks {
  const work = listWritable(glob, context).filter((path) => !isOutputPath(path) && !isKeepFile(path));
  const spansProject = braceExpand(glob).some((one) => one.startsWith("**") || /^\*(\/|$)/.test(one));
  return {
    destroys:
      work.length > 0
        ? `it can overwrite or delete ${nameSome(work)}`
        : spansProject && "it can overwrite or delete files all over the project",
    "runs later": findCodeRisk(glob, context),
  };
}

const isKeepFile = (path: string): boolean => /^\.(git)?keep$/.test(basename(path));
