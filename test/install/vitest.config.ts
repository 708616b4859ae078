import { defineConfig } from "vitest/config";

// Apart from `npm test`, because these tests download packages and a Node.
export default defineConfig({
  test: { include: ["test/install/*.test.ts"], testTimeout: 300_000, hookTimeout: 300_000 },
});
