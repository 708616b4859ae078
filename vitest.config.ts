import { join } from "node:path";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["**/node_modules/**", "test/install/**", "test/peers/**"],
    globalSetup: ["test/setup/build.ts"],
    setupFiles: ["test/setup/environment.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
    server: { deps: { inline: ["chokidar"] } }, // So that a test can stand in for the system's limit on watches.
    // Each file has a process of its own, which would compile vitest and the same packages again.
    env: { NODE_COMPILE_CACHE: join(import.meta.dirname, "node_modules/.cache/tests") },
  },
});
