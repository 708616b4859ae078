/** Node's bindings name an encoding by its position here. */
export const ENCODINGS = ["ascii", "utf8", "base64", "utf16le", "latin1", "hex", "buffer", "base64url"] as const;
