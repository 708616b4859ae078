/** The folders that dist/ is built from. Each may import only from those before it. */
export const LAYERS = [
  "base",
  "kernel",
  "sandbox",
  "lockfile",
  "generations",
  "agent",
  "capabilities",
  "app",
  "frontends",
];
