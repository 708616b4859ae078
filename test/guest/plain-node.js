// Runs each module that it is sent, with nothing of rho or of the test runner around it.
process.on("message", async ({ source, input }) => {
  try {
    const module = await import(`data:text/javascript,${encodeURIComponent(source)}`);
    process.send({ output: await module.default(input) });
  } catch (error) {
    process.send({ error: String(error.stack).replace(/data:text\S+/g, "snippet") });
  }
});
