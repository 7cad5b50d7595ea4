import { secretsInValue } from '../../report/secrets/forms.ts'
import { isSecret } from '../loaded.ts'
import type { EnvDeclarations } from './define.ts'
import type { Field } from './field.ts'

/** Plain data, safe to print. */
export interface VariableDescription {
  name: string
  /** A preset's name, or the vendor of a Standard Schema. */
  type: string
  /** What a good value is, such as "a whole number from 1 to 65535". */
  expects?: string
  required: boolean
  secret: boolean
  description?: string
  /** Also true where `default` is left out: it is secret or derived, or has no text. */
  hasDefault: boolean
  default?: string
  /** The file that declares it, unless the bin does. */
  file?: string
}

export interface DescribedDeclarations {
  prefix?: string
  variables: VariableDescription[]
  /** Their names. */
  checksums: string[]
}

export function describeDeclarations(
  declarations: EnvDeclarations | undefined,
): DescribedDeclarations {
  const { prefix, variables = {}, checksums = {} } = declarations ?? {}
  return {
    prefix,
    variables: Object.entries(variables).map(([name, field]) => describeField(name, field)),
    checksums: Object.keys(checksums),
  }
}

function describeField(name: string, field: Field): VariableDescription {
  const { type, expects, required, description } = field
  const text = field.default?.text
  const secret = isSecret(name, field)
  const isSafeToShow = !secret && secretsInValue(text ?? '').length === 0
  const hasDefault = Boolean(field.default ?? field.derive)
  const shown = isSafeToShow ? text : undefined
  const file = field.declaredIn?.file
  return { name, type, expects, required, secret, description, hasDefault, default: shown, file }
}
