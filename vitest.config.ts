import { defineConfig } from "vitest/config";
import { COMPILE_CACHE } from "./test/support/scratch.ts";

/** These start no process and need no build. */
const UNIT_TESTS = "test/unit/**/*.test.ts";
/** These have their own npm scripts. */
const SEPARATE_SUITES = ["**/node_modules/**", "test/compat/**", "test/install/**", "test/peers/**"];
const TESTS_THAT_MOCK_A_MODULE = ["test/generations/scale.test.ts"];

export const common = {
  setupFiles: ["test/setup/environment.ts"],
  testTimeout: 60_000,
  hookTimeout: 60_000,
  maxWorkers: 2,
  server: { deps: { inline: ["chokidar"] } }, // So that a test can stand in for the system's limit on watches.
  env: COMPILE_CACHE,
};

// A project's global set-up runs only if one of its tests does.
export default defineConfig({
  test: {
    projects: [
      { test: { name: "unit", include: [UNIT_TESTS], maxWorkers: 2, testTimeout: 60_000, isolate: false } },
      // Loading rho anew for each file would add a fifth to the suite's time. So a test puts back what it changes.
      {
        test: {
          ...common,
          name: "rho",
          include: ["test/**/*.test.ts"],
          exclude: [UNIT_TESTS, ...SEPARATE_SUITES, ...TESTS_THAT_MOCK_A_MODULE],
          globalSetup: ["test/setup/build.ts", "test/setup/programs.ts"],
          isolate: false,
        },
      },
      { test: { ...common, name: "alone", include: TESTS_THAT_MOCK_A_MODULE, globalSetup: ["test/setup/build.ts"] } },
    ],
  },
});
