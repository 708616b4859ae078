import { defineConfig } from "vitest/config";
import usual from "../../vitest.config.ts";

// Apart from `npm test`, because these tests need the packages of this folder.
export default defineConfig({
  test: {
    ...usual.test,
    include: ["test/peers/*.test.ts"],
    exclude: [],
    globalSetup: ["test/setup/build.ts", "test/peers/install.ts"],
  },
});
