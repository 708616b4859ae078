// Parts of the built-in tools' schemas, as plain data: a builder would cost every start of rho its import.

export const text = (description: string): object => ({ type: "string", description });

export const whole = (description: string, minimum: number, maximum: number, usual: number): object => ({
  type: "integer",
  description,
  minimum,
  maximum,
  default: usual,
});

export const object = (properties: Record<string, object>, required: string[] = Object.keys(properties)): object => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});
