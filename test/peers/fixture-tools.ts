// The tools that MCP's conformance suite asks a server to have, as one plugin.
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

const SCHEMA_2020_12 = `{
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { $anchor: "addressDef", type: "object", properties: { street: { type: "string" }, city: { type: "string" } } } },
  properties: {
    name: { type: "string" },
    address: { $ref: "#/$defs/address" },
    contactMethod: { type: "string", enum: ["phone", "email"] },
    phone: { type: "string" },
    email: { type: "string" },
  },
  allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
  if: { properties: { contactMethod: { const: "phone" } }, required: ["contactMethod"] },
  then: { required: ["phone"] },
  else: { required: ["email"] },
  additionalProperties: false,
}`;

/** A plugin can't change the list of tools, so it asks whoever listens at `changer` to. */
export const fixtureTools = (changer: string) => `import { defineCapability, ToolError } from "rho:plugin";
export default defineCapability({
  name: "fixtures", version: "1.0.0", description: "A test", permissions: { net: ["${changer}"] },
  setup(ctx) {
    const tool = (name: string, run: (call: { progress(text: string): void }) => any) =>
      ctx.tool({
        name, description: "A test", parameters: { type: "object" },
        examples: [{ input: { example: true }, output: null }],
        run: (input, call) => (input.example ? null : run(call)),
      });
    tool("test_simple_text", () => "This is a simple text response for testing.");
    tool("test_image_content", () => ({ text: "A pixel", pictures: [{ mimeType: "image/png", data: "${PIXEL}" }] }));
    tool("test_error_handling", () => {
      throw new ToolError("This tool intentionally returns an error for testing");
    });
    tool("test_tool_with_progress", async (call) => {
      for (const step of ["Started", "Half done", "Done"]) {
        call.progress(step);
        await new Promise((resolve) => setTimeout(resolve, 50));
      }
      return "Done";
    });
    tool("test_logging_tool", () => (console.log("For rho's own log"), "Logged"));
    tool("test_streaming_elicitation", () => "Nothing to ask");
    tool("test_trigger_tool_change", async () => (await fetch("http://${changer}/")).text());
    ctx.tool({
      name: "json_schema_2020_12_tool", description: "Tool with JSON Schema 2020-12 features", parameters: ${SCHEMA_2020_12},
      examples: [{ input: { email: "a@example.com" }, output: "Noted" }],
      run: () => "Noted",
    });
    ctx.tool({
      name: "test_wants_a_header", description: "A test",
      parameters: { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } },
      examples: [{ input: {}, output: "Noted" }],
      run: () => "Noted",
    });
  },
});
`;
