// Additions to TypeBox's builder, for the schemas of rho's own tools and settings.
import * as Type from "typebox/type";

/** An object that refuses unknown fields, so that a misspelt one is reported. */
export const strictObject = <Properties extends Type.TProperties>(
  properties: Properties,
  options?: Type.TObjectOptions,
): Type.TObject<Properties> => Type.Object(properties, { additionalProperties: false, ...options });

/** This is a named type so that the library's declaration files keep the comments on its fields. */
export interface TOptionalFields<Properties extends Type.TProperties>
  extends Type.TUnsafe<{ [Key in keyof Properties]?: Type.Static<Properties[Key]> }> {
  properties: Properties;
}

/** Like `strictObject`, but every field is optional. `Type.Partial` would add much of TypeBox to the bundle. */
export const optionalFields = <Properties extends Type.TProperties>(
  properties: Properties,
): TOptionalFields<Properties> =>
  Object.assign(Type.Unsafe<never>({ type: "object", additionalProperties: false }), { properties });

/** An object with any keys. `Type.Record` would not check the value under a key that holds a line break. */
export const dictionary = <Value extends Type.TSchema>(
  value: Value,
): Type.TUnsafe<Record<string, Type.Static<Value>>> => Type.Unsafe({ type: "object", additionalProperties: value });

/** A field that the caller may leave out. Validation fills it in, so its static type is not optional. */
export const withDefault = <Schema extends Type.TSchema>(schema: Schema, value: Type.Static<Schema>): Schema =>
  Type.Optional({ ...schema, default: value }) as Schema;
