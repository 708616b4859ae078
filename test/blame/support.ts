export const CRASH = { crash: true };
export const V2 = { version: "2.0.0" };

export async function times(count: number, call: () => Promise<unknown>) {
  const results = [];
  for (let i = 0; i < count; i++) results.push(await call());
  return results;
}

export const standing = async (rho, name = "p") => (await rho.status()).plugins.find((one) => one.name === name);

export const audited = async (rho, type) => (await rho.json("audit", "--type", type)).events;
