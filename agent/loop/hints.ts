declare module "../../kernel/capability.ts" {
  interface ToolHints {
    /** The loop runs it alone, after the calls before it and before those after it. */
    exclusive?: boolean;
    /** How long the loop lets it run, if that is not the default. */
    timeoutMs?: number;
    /** Its output may be `Pictured`. No other tool's is taken for one. */
    pictures?: boolean;
    /** When there are many such tools, a model is given a search for them and not their schemas. */
    searchable?: boolean;
    /** It works on the conversation that calls it, so it is of no use to anyone else. */
    conversational?: boolean;
    /** It changes nothing. */
    readOnly?: boolean;
    /** It can reach something outside the project. */
    openWorld?: boolean;
  }
}

/** An output with pictures for the model. `data` is base64. */
export interface Pictured {
  text: string;
  pictures: { mimeType: string; data: string }[];
}
