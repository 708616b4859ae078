import {
  type AssistantMessage,
  contentText,
  createFauxCore,
  fauxAssistantMessage,
  fauxText,
  fauxToolCall,
  type JsonObject,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import { unlessAborted } from "../../base/abort.ts";
import type { Script } from "../options.ts";
import type { Connection } from "./connection.ts";

/** Plays a script through pi's faux provider. */
export function scriptConnection(script: Script): Connection {
  const faux = createFauxCore({ provider: "script", models: [{ id: "script" }] });
  const model = faux.getModel();
  let index = 0;

  async function play({ messages }: TranscriptContext): Promise<AssistantMessage> {
    const fresh = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
    const said = fresh.filter((message) => message.role === "user").map(({ content }) => contentText(content));
    const results = fresh
      .filter((message) => message.role === "toolResult")
      .map(({ toolName, content, isError }) => ({ tool: toolName, text: contentText(content), isError }));
    const { text, calls = [] } = await script({ index: index++, said, results });
    const toolCalls = calls.map(({ tool, input }) => fauxToolCall(tool, input as JsonObject));
    return fauxAssistantMessage([...(text ? [fauxText(text)] : []), ...toolCalls], {
      stopReason: calls.length > 0 ? "toolUse" : "stop",
    });
  }

  return {
    model,
    stream(context, options) {
      faux.setResponses([
        async (sent) => (await unlessAborted(play(sent), options.signal)) ?? fauxAssistantMessage(""),
      ]);
      return faux.streamSimple(model, context, options);
    },
  };
}
