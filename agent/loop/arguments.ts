import { type AssistantMessage, type JsonObject, repairJson } from "@earendil-works/pi-ai";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { mayLoseDigits, parseKeepingDigits } from "../../base/numbers.ts";

/**
 * Marks each call in which pi's parsing has rounded a number, so that the call is refused. `written` holds each call's
 * arguments as the model wrote them, indexed by the call's position in the reply.
 */
export function refuseRounded(message: AssistantMessage, written: readonly string[]): AssistantMessage {
  const content = message.content.map((block, place) => {
    const text = written[place] ?? "";
    if (block.type !== "toolCall" || block.argumentsError || !mayLoseDigits(text)) return block;
    try {
      const json = repairJson(text);
      const argumentsError = describeJsonLoss(parseKeepingDigits(json), "input");
      if (!argumentsError) return block;
      // The conversation keeps the digits as a string, or the model would copy the rounded ones into its next call.
      return { ...block, arguments: parseKeepingDigits(json, String) as JsonObject, argumentsError };
    } catch {
      return block; // The reply was cut off, so its calls don't run.
    }
  });
  return { ...message, content };
}
