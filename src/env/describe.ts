import type { EnvDeclarations } from './define.ts'
import { isSecret } from './validate.ts'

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
  /** True also where `default` is missing: for a secret, a derived default, or one that has no text. */
  hasDefault: boolean
  default?: string
}

export function describeDeclarations({ variables }: EnvDeclarations): VariableDescription[] {
  return Object.entries(variables).map(([name, field]) => {
    const { type, expects, required, description } = field
    const text = field.default?.text
    const secret = isSecret(name, field)
    const isShown = !secret && !/:\/\/[^\s/:@]*:[^\s/]+@/.test(text ?? '')
    const hasDefault = Boolean(field.default ?? field.derive)
    return { name, type, expects, required, secret, description, hasDefault, default: isShown ? text : undefined }
  })
}
