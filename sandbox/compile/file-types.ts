// Which files count as a plugin's sources, by their names.

export const CODE_FILE = /\.[cm]?[jt]s$/;
/** The project's code may have JSX too. */
export const MODULE_FILE = /\.([cm]?[jt]s|[jt]sx)$/;
/** Importing one of these gives its text. */
export const TEXT_ENDINGS = ["txt", "md", "csv", "tsv", "html", "xml", "css", "svg", "sql", "toml", "yaml", "yml"];
export const TEXT_FILE = new RegExp(`\\.(${TEXT_ENDINGS.join("|")})$`);

export const isImportable = (name: string): boolean =>
  MODULE_FILE.test(name) || TEXT_FILE.test(name) || name.endsWith(".json");

/** Editors' swap and backup files have other extensions, so a save in progress never changes a plugin. */
export const isSourceFile = (name: string): boolean =>
  (CODE_FILE.test(name) || TEXT_FILE.test(name) || name.endsWith(".json")) &&
  !/^\.|\.test\.[^.]+$|^(package-lock|npm-shrinkwrap|[jt]sconfig)\.json$|^pnpm-.*\.yaml$/.test(name);

export const isSourceFolder = (name: string): boolean => !name.startsWith(".") && name !== "node_modules";
