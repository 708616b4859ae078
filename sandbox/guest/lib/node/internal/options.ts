/** Node's command-line options whose default is not off. */
const DEFAULTS: Record<string, unknown> = {
  "--eval": "",
  "--network-family-autoselection": true,
  "--network-family-autoselection-attempt-timeout": 250,
  "--max-http-header-size": 16_384,
};

export const getOptionValue = (name: string): unknown => DEFAULTS[name] ?? false;
