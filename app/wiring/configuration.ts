// Merges the options, the project's settings and the user's settings, in that order of precedence.
import type { ModelOptions } from "../../agent/options.ts";
import type { BudgetOptions } from "../../capabilities/budget/budget.ts";
import { parsePolicy } from "../../generations/lifecycle/policy.ts";
import type { Ask } from "../../kernel/capability.ts";
import { CredentialFile } from "../models/credentials.ts";
import { ModelKeys } from "../models/keys.ts";
import { openModelsFile } from "../models/models-file.ts";
import type { ServiceOptions } from "../options.ts";
import { findProject, type Project } from "../project/project.ts";
import { chooseProjectModel } from "../project-settings/model.ts";
import { NO_PROJECT_SETTINGS, type ProjectSettings, readProjectSettings } from "../project-settings/settings.ts";
import { readSettings, type Settings } from "../settings.ts";

export interface Configuration {
  options: ServiceOptions;
  project: Project;
  settings: Settings;
  /** Empty unless rho is opened for the agent. */
  projectSettings: ProjectSettings;
  model: ModelOptions;
  keys: ModelKeys;
  budget: BudgetOptions & { home: string };
  ask: Ask;
}

export async function loadConfiguration(options: ServiceOptions): Promise<Configuration> {
  if (options.approve !== undefined) parsePolicy(options.approve);
  const project = findProject(options, process.env);
  const settings = readSettings(project.home);
  const projectSettings = options.agent ? await readProjectSettings(project, settings) : NO_PROJECT_SETTINGS;

  const keys = new ModelKeys(options.credentials ?? new CredentialFile(project.home));
  const modelsFile = openModelsFile(project.home);
  await keys.gather(modelsFile, process.env, options.apiKey);
  const model: ModelOptions = {
    model: options.model ?? settings.model,
    // The endpoint in the settings is for the model in the settings, not for one that a flag names.
    baseUrl: options.baseUrl ?? (options.model === undefined ? settings.baseUrl : undefined),
    apiKey: options.apiKey,
    thinking: options.thinking ?? projectSettings.thinking ?? settings.thinking,
    script: options.script,
    env: process.env,
    modelsFile,
    credentials: keys.store,
  };
  if (options.model === undefined) {
    const chosen = await chooseProjectModel(projectSettings, model);
    model.model = chosen.model;
    projectSettings.warnings.push(...chosen.warnings);
  }

  const dailyUsd = options.dailyUsd ?? settings.dailyUsd;
  const budget = {
    tokens: options.budgetTokens ?? settings.budgetTokens,
    usd: options.budgetUsd ?? settings.budgetUsd,
    dailyTokens: options.dailyTokens ?? settings.dailyTokens,
    dailyUsd: dailyUsd === null ? Number.POSITIVE_INFINITY : dailyUsd,
    home: project.home,
    project: { file: projectSettings.file, limits: projectSettings.budget },
  };
  const ask = options.ask ?? (async () => undefined);
  return { options, project, settings, projectSettings, model, keys, budget, ask };
}
