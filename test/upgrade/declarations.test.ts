import { expect, test } from "vitest";
import { Store } from "../../generations/store/store.ts";
import { buildId, hashBundle, hashSources } from "../../sandbox/build.ts";
import { NO_PERMISSIONS } from "../../sandbox/permissions.ts";
import { project } from "../support/rho.ts";

test("a build that is older than a kind of effect lacks its permission, and can be stored again", async () => {
  using at = project();
  using store = await Store.open(at.home);
  const [sources, bundle] = [{ "old.ts": "" }, { code: "", map: "" }];
  const [sourceHash, declaration] = [hashSources(sources), { name: "old", permissions: { read: ["docs/**"] } }];
  const id = buildId(sourceHash, hashBundle(bundle), JSON.stringify(declaration));
  await store.write(() => store.builds.put({ id, sourceHash, sources, bundle, declaration }));
  expect(store.builds.get(id).declaration.permissions).toEqual({ ...NO_PERMISSIONS, read: ["docs/**"] });

  const whole = store.builds.whole(id);
  await store.write(() => store.builds.put(whole));
  expect([id, whole.id].map((one) => store.builds.isWhole(one))).toEqual([true, true]);
});
