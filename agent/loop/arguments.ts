import { type AssistantMessage, type JsonObject, repairJson } from "@earendil-works/pi-ai";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { mayLoseDigits, parseKeepingDigits } from "../../base/numbers.ts";

/** The arguments of one reply's tool calls, as the model wrote them. pi's own parsing rounds long numbers. */
export class ToolArguments {
  /** By the call's place in the reply. */
  readonly #texts = new Map<number, string>();

  append(place: number, piece: string): void {
    this.#texts.set(place, (this.#texts.get(place) ?? "") + piece);
  }

  /** Marks each call that holds a number which would be rounded, so that it is refused. */
  refuseRounded(message: AssistantMessage): AssistantMessage {
    const content = message.content.map((block, place) => {
      const text = this.#texts.get(place) ?? "";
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
}
