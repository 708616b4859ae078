// An MCP server that writes its own JSON, as one in a language with 64-bit integers does. As a program, it serves on stdio.
import { createInterface } from "node:readline";

export const STRUCTURED = '{"id":1917043659912705296,"total":12345678901234567.89,"n":0.5,"name":"é"}';

const SCHEMA =
  '{"type":"object","properties":{"id":{"type":"integer","maximum":9223372036854775807,"default":1917043659912705296}}}';

export function answer(line) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return undefined;
  const { asText, echoes } = params?.arguments ?? {};
  const content =
    asText || echoes ? [{ type: "text", text: echoes ? JSON.stringify(params.arguments) : STRUCTURED }] : [];
  const result = {
    initialize: '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}',
    "tools/list": `{"tools":[{"name":"get","inputSchema":${SCHEMA}}]}`,
    "tools/call": `{"content":${JSON.stringify(content)},"structuredContent":${STRUCTURED}}`,
  }[method];
  const outcome = result ? `"result":${result}` : '"error":{"code":-32601,"message":"No such method"}';
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${outcome}}`;
}

if (import.meta.main) {
  for await (const line of createInterface({ input: process.stdin })) {
    const reply = answer(line);
    if (reply) console.log(reply);
  }
}
