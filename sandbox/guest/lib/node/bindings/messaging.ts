export const { DOMException } = require("node/internal/per_context/domexception") as typeof globalThis;
