import type { ModelOptions } from "../../agent/options.ts";
import { errorMessage } from "../../base/errors.ts";
import type { ProjectSettings } from "./settings.ts";

async function objectionTo(model: string, users: ModelOptions): Promise<string | undefined> {
  if (model.includes("://")) return "A project can't name an endpoint.";
  if (users.baseUrl !== undefined) return users.model ? "You chose an endpoint, and a model for it." : undefined;
  if (users.apiKey !== undefined && !users.model) return "It would decide which company gets your --api-key.";
  const { chooseModel } = await import("../../agent/models/choose.ts");
  const wanted = await chooseModel({ ...users, model }).catch(errorMessage);
  if (typeof wanted === "string") return wanted;
  if (!users.model) return undefined;
  const own = await chooseModel(users).catch(() => undefined);
  return own?.model.baseUrl === wanted.model.baseUrl ? undefined : `It is not served where your own ${users.model} is.`;
}

// Boundary: project -> model provider. A project may pick a model, but not where the user's code or key is sent.
/** The model to use when no flag names one. `users` is what would hold without the project. */
export async function modelFor(
  { model, file }: ProjectSettings,
  users: ModelOptions,
): Promise<{ model: string | undefined; warnings: string[] }> {
  if (model === undefined || model === users.model || users.script) return { model: users.model, warnings: [] };
  const objection = await objectionTo(model, users);
  if (objection === undefined) return { model, warnings: [] };
  return { model: users.model, warnings: [`${file}: the model ${JSON.stringify(model)} is not used. ${objection}`] };
}
