import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec'
import { attempt, describeCause } from '../../report/cause.ts'
import type { Field, FieldNotes, Reading } from './field.ts'

export function isSchema(value: unknown): value is StandardSchemaV1 {
  return '~standard' in Object(value)
}

/** @internal */
export function notesOf(notes: FieldNotes): Pick<Field, keyof FieldNotes | 'isPublic'> {
  const { secret, lenient, description } = notes
  return { secret: secret === true, isPublic: secret === false, lenient, description }
}

/** Validating `undefined` shows whether the variable is required, and what its default is. */
export function schemaField<S extends StandardSchemaV1>(
  schema: S,
  notes: FieldNotes = {},
): Field<StandardSchemaV1.InferOutput<S>> {
  const read = (text: string | undefined): Reading<unknown> => validate(schema, text)
  const unset = read(undefined)
  const value = 'value' in unset ? unset.value : undefined
  const { description } = schema as { description?: unknown }
  return {
    type: schema['~standard'].vendor,
    required: !('value' in unset),
    ...notesOf(notes),
    description: notes.description ?? (typeof description === 'string' ? description : undefined),
    default: value === undefined ? undefined : { value, text: textOf(value, read) },
    read,
    jsonSchema: () => jsonSchemaOf(schema),
  }
}

function validate(schema: StandardSchemaV1, text: string | undefined): Reading<unknown> {
  try {
    const result = schema['~standard'].validate(text)
    if ('then' in result) {
      result.catch(() => {})
      // zod also answers with a promise when a transform throws.
      const hint = 'a schema must answer at once, and without throwing'
      return { complaint: 'is not valid, or its schema is asynchronous', hint }
    }
    if (!result.issues) return result
    return {
      complaint: 'is not valid',
      detail: result.issues.map(({ message }) => message).join(', '),
    }
  } catch (thrown) {
    return { complaint: 'is not valid', detail: describeCause(thrown) }
  }
}

/** A default as text, if that reads back the same. `z.coerce.boolean()` takes "false" for true. */
function textOf(value: unknown, read: (text: string) => Reading<unknown>): string | undefined {
  const { isDeepStrictEqual } = process.getBuiltinModule('node:util')
  const readsBack = (text: string): boolean =>
    isDeepStrictEqual((read(text) as { value?: unknown }).value, value)
  return attempt(() => {
    const plain = String(value as string)
    return readsBack(plain) ? plain : [JSON.stringify(value)].find(readsBack)
  })
}

/** Not every library has a JSON Schema, and none has one for every schema. */
function jsonSchemaOf(schema: StandardSchemaV1): Record<string, unknown> {
  try {
    const { jsonSchema } = (schema as unknown as StandardJSONSchemaV1)['~standard']
    const { $schema: _, ...json } = jsonSchema.input({ target: 'draft-2020-12' })
    return json
  } catch {
    return { type: 'string' }
  }
}
