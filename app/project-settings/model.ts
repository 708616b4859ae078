import type { ModelOptions } from "../../agent/options.ts";
import { errorMessage } from "../../base/errors.ts";
import type { ProjectSettings } from "./settings.ts";

async function findObjection(model: string, userOptions: ModelOptions): Promise<string | undefined> {
  if (model.includes("://")) return "A project can't name an endpoint.";
  if (userOptions.baseUrl !== undefined)
    return userOptions.model ? "You chose an endpoint, and a model for it." : undefined;
  if (userOptions.apiKey !== undefined && !userOptions.model)
    return "It would decide which company gets your --api-key.";
  const { chooseModel } = await import("../../agent/models/choose.ts");
  const wanted = await chooseModel({ ...userOptions, model }).catch(errorMessage);
  if (typeof wanted === "string") return wanted;
  if (!userOptions.model) return undefined;
  const own = await chooseModel(userOptions).catch(() => undefined);
  return own?.model.baseUrl === wanted.model.baseUrl
    ? undefined
    : `It is not served where your own ${userOptions.model} is.`;
}

// Boundary: project -> model provider. A project may pick a model, but not where the user's code or key is sent.
/** Chooses the model when no flag names one. `userOptions` is what would apply without the project's settings. */
export async function chooseProjectModel(
  { model, file }: ProjectSettings,
  userOptions: ModelOptions,
): Promise<{ model: string | undefined; warnings: string[] }> {
  if (model === undefined || model === userOptions.model || userOptions.script)
    return { model: userOptions.model, warnings: [] };
  const objection = await findObjection(model, userOptions);
  if (objection === undefined) return { model, warnings: [] };
  return {
    model: userOptions.model,
    warnings: [`${file}: the model ${JSON.stringify(model)} is not used. ${objection}`],
  };
}
