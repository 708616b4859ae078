import { type AssistantMessage, type JsonObject, repairJson } from "@earendil-works/pi-ai";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { mayLoseDigits, parseKeepingDigits } from "../../base/numbers.ts";

/**
 * Sets `argumentsError` on each call in which parsing rounded a number, such as a 20-digit id, so that it is refused.
 * `written` holds each call's arguments as the model wrote them, indexed by the call's position in the reply.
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
      return block; // The JSON is incomplete because the reply was cut off, so the call won't run anyway.
    }
  });
  return { ...message, content };
}
