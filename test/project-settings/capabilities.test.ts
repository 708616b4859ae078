import { expect, test } from "vitest";
import { calling, frontMatter, startProject } from "./support.ts";

const FILES = {
  "RHO.md": frontMatter({ memories: true, post_tools_hooks: [{ command: "true" }] }),
  ".rho/skills/tidy/SKILL.md": "Put things away.",
};

const own = (name) => ({ name, setup() {} });

test.each([
  [["pi-runtime"], ["hooks", "skills", "memories", "pi-runtime"]],
  [
    ["skills", "audit", "pi-runtime"],
    ["skills", "audit", "hooks", "memories", "pi-runtime"],
  ],
  [
    ["pi-runtime", "hooks", "skills"],
    ["memories", "pi-runtime", "hooks", "skills"],
  ],
  [
    [own("hooks"), "pi-runtime"],
    ["hooks", "hooks", "skills", "memories", "pi-runtime"],
  ],
])("with the list %j, the agent has the project's hooks, skills and memories", async (capabilities, loaded) => {
  using at = startProject(FILES);
  const replies = [calling("skill", { name: "tidy" }), calling("memory", { add: "Tabs" })];
  const { heard, of } = await at.run(replies, { capabilities });
  expect(heard.slice(1).map(({ results }) => results[0].text)).toEqual([
    "Put things away.",
    expect.stringContaining("Kept as"),
  ]);
  expect(of("project.warning")).toMatchObject([{ message: expect.stringContaining("nobody has accepted it") }]);

  await using app = await at.open({ capabilities });
  expect(app.tools.capabilities().map(({ name }) => name)).toEqual([...new Set(loaded)]);
});

test("a list without the agent has none of them", async () => {
  using at = startProject(FILES);
  await using app = await at.open({ capabilities: ["audit"] });
  expect(app.tools.capabilities()).toEqual([{ name: "audit", tools: [] }]);
});
