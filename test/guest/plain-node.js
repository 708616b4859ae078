// Runs each module that it is sent, with nothing of rho or of the test runner around it.
process.on("message", async ({ url, name = "default", input }) => {
  try {
    const module = await import(url);
    process.send({ output: (await module[name](input, { signal: new AbortController().signal })) ?? null });
  } catch (error) {
    process.send({ error: String(error.stack).replace(/data:text\S+/g, "snippet") });
  }
});
