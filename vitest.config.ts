import { defineConfig } from "vitest/config";
import { COMPILE_CACHE } from "./test/support/scratch.ts";

const APART = ["**/node_modules/**", "test/install/**", "test/peers/**"];
const MOCK_A_MODULE = ["test/generations/scale.test.ts"];

export const common = {
  setupFiles: ["test/setup/environment.ts"],
  testTimeout: 60_000,
  hookTimeout: 60_000,
  maxWorkers: 2,
  server: { deps: { inline: ["chokidar"] } }, // So that a test can stand in for the system's limit on watches.
  env: COMPILE_CACHE,
};

export default defineConfig({
  test: {
    globalSetup: ["test/setup/build.ts", "test/setup/programs.ts"],
    projects: [
      // Loading rho anew for each file would add a fifth to the suite's time. So a test puts back what it changes.
      {
        test: {
          ...common,
          name: "rho",
          include: ["test/**/*.test.ts"],
          exclude: [...APART, ...MOCK_A_MODULE],
          isolate: false,
        },
      },
      { test: { ...common, name: "alone", include: MOCK_A_MODULE } },
    ],
  },
});
