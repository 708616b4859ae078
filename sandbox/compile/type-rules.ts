/** The compiler options that rho's check and a user's editor share, so that they find the same mistakes. */
export const TYPE_RULES = {
  strict: true,
  useUnknownInCatchVariables: false,
  noEmit: true,
  skipLibCheck: true,
  allowJs: true,
  allowImportingTsExtensions: true,
  resolveJsonModule: true,
  types: ["node"],
};
