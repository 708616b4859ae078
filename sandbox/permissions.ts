export interface Permissions {
  read: string[];
  write: string[];
  net: string[];
  secrets: Record<string, string[]>;
  exec: string[];
  tools: string[];
}

export const NO_PERMISSIONS: Permissions = { read: [], write: [], net: [], secrets: {}, exec: [], tools: [] };

export const SECRET_NAME = /^[A-Za-z_][A-Za-z0-9_]{0,63}$/;
