import { defineConfig } from "vitest/config";

// Apart from `npm test` and from CI, because these tests download the latest versions of 100 packages.
export default defineConfig({
  test: {
    include: ["test/compat/*.test.ts"],
    globalSetup: ["test/setup/build.ts", "test/setup/programs.ts"],
    testTimeout: 600_000,
  },
});
