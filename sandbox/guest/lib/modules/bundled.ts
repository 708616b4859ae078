export interface BundledModule {
  getExports(): unknown;
  /** False for CommonJS, whose default import is all of its exports. */
  isEsModule: boolean;
}

/**
 * The plugin's own modules that its bundle has run, by path, and "rho:plugin". A module that is loaded by a computed
 * path gets these, and not second copies of them.
 */
export const bundled: Map<string, BundledModule> = new Map();
