import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec'
import { describeCause } from '../../report/cause.ts'
import { type Field, type FieldNotes, notesOf, type Reading } from './field.ts'

export function isSchema(value: unknown): value is StandardSchemaV1 {
  return '~standard' in Object(value)
}

/**
 * A schema says what an unset variable means by how it takes `undefined`: required, optional or
 * defaulted.
 */
export function schemaField<S extends StandardSchemaV1>(
  schema: S,
  notes: FieldNotes = {},
): Field<StandardSchemaV1.InferOutput<S>> {
  const read = (text: string | undefined): Reading<unknown> => validate(schema, text)
  const unset = read(undefined)
  const value = 'value' in unset ? unset.value : undefined
  const own = (schema as { description?: unknown }).description
  return {
    type: schema['~standard'].vendor,
    required: !('value' in unset),
    ...notesOf(notes),
    description: notes.description ?? (typeof own === 'string' ? own : undefined),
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
      return {
        complaint: 'is not valid, or its schema is asynchronous',
        hint: 'a schema must answer at once, and without throwing',
      }
    }
    return result.issues
      ? {
          complaint: 'is not valid',
          detail: result.issues.map((issue) => issue.message).join(', '),
        }
      : result
  } catch (thrown) {
    return { complaint: 'is not valid', detail: describeCause(thrown) }
  }
}

/**
 * Only text that reads back as the same value: `z.coerce.boolean()` would take "false" for true.
 */
function textOf(value: unknown, read: (text: string) => Reading<unknown>): string | undefined {
  const { isDeepStrictEqual } = process.getBuiltinModule('node:util')
  const readsBack = (text: string): boolean =>
    isDeepStrictEqual((read(text) as { value?: unknown }).value, value)
  try {
    const plain = String(value as string)
    return readsBack(plain) ? plain : [JSON.stringify(value)].find(readsBack)
  } catch {
    return undefined
  }
}

/** Not every library has a JSON Schema, and none has one for every schema. */
function jsonSchemaOf(schema: StandardSchemaV1): Record<string, unknown> {
  try {
    const { $schema: _, ...json } = (schema as unknown as StandardJSONSchemaV1)[
      '~standard'
    ].jsonSchema.input({ target: 'draft-2020-12' })
    return json
  } catch {
    return { type: 'string' }
  }
}
