// The shapes of what an app declares, and of the values that it gets for that.

import type { Environment } from '../../system/folders.ts'
import type { Complaint } from '../layers/layers.ts'

export type Reading<T> = { value: T } | Complaint

/**
 * How to read one variable. It holds no class instance, so a field from another copy of this
 * package works too.
 */
export interface Field<T = unknown> extends Readonly<FieldNotes> {
  /** A preset's name, or the vendor of a Standard Schema. */
  readonly type: string
  /** What a good value is, such as "a whole number from 1 to 65535". */
  readonly expects?: string
  readonly required: boolean
  readonly secret: boolean
  /** @internal It was declared with `secret: false`, so its name does not make it a secret. */
  readonly isPublic?: boolean
  /** @internal Absent for the bin's own. */
  readonly declaredIn?: DeclaredIn
  /** `text` is missing if no text would read back as this value. */
  readonly default?: { value: T; text?: string }
  readonly derive?: (env: Environment) => string | undefined
  read(text: string): Reading<T>
  jsonSchema(): Record<string, unknown>
}

export interface DeclaredIn {
  file: string
  /** For a bundle that the user has added, a hint on how to remove it. */
  wayOut?: string
}

export type Fields = Readonly<Record<string, Field>>

export interface FieldNotes {
  /** Whether the value is masked wherever it would be printed. By default its name decides. */
  secret?: boolean
  /** An invalid value only warns, and the variable takes its default or is left unset. */
  lenient?: boolean
  description?: string
}

export interface FieldOptions<T> extends FieldNotes {
  /** A function derives the default from the text of other variables. */
  default?: T | ((env: Environment) => T | undefined)
  /** Lets a variable with no default stay unset. */
  optional?: boolean
}

export interface EnvSummary {
  /** The variables that were given a good value. */
  configured: readonly string[]
  /** The variables that took their default. */
  defaulted: readonly string[]
  total: number
}

export interface DeclaredValues<Values = Record<string, unknown>> {
  values: Readonly<Values>
  summary: EnvSummary
}
