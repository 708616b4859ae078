import { defineConfig } from "vitest/config";
import { common } from "../../vitest.config.ts";

// Apart from `npm test`, because these tests need the packages of this folder.
export default defineConfig({
  test: {
    ...common,
    include: ["test/peers/*.test.ts"],
    globalSetup: ["test/setup/build.ts", "test/peers/install.ts"],
  },
});
