import type { EnvDeclarations } from '../../env/define.ts'
import type { Field } from '../../env/field-type.ts'
import { declarationPaths, isPresent } from '../../env/import-declarations.ts'
import { isSecret } from '../../env/validate.ts'
import type { Cache } from '../cache.ts'
import { type Declarations, resolved, type Tier } from '../snapshot.ts'

/** Never a default or a description, since this goes into the cache. */
export function declarationsTier(config: string, declared: EnvDeclarations | undefined): Tier<Declarations> {
  const variables = Object.entries(declared?.variables ?? {}).map(([name, field]) =>
    ({ name, type: field.type, required: field.required, secret: isSecret(name, field), hasDefault: Boolean(field.default ?? field.derive) }))
  const file = declarationPaths(config).find(isPresent)
  const checksums = Object.keys(declared?.checksums ?? {})
  return resolved(file ? { file } : { constant: 'no cordis.env file' }, { prefix: declared?.prefix, variables, checksums })
}

export function cachedDeclarations(config: string, cache: Cache): Tier<Declarations> {
  return declarationPaths(config).some(isPresent) ? cache.read('declarations') : declarationsTier(config, undefined)
}

/** Lets the real rules find what is missing, undeclared or defaulted. It takes any value, and its defaults are placeholders. */
export function standInFor({ prefix, variables }: Declarations): EnvDeclarations {
  const read: Field['read'] = (value) => ({ value })
  const placeholder = { value: '?', text: '?' }
  const fields = variables.map(({ name, hasDefault, ...field }) => [name, { ...field, read, default: hasDefault ? placeholder : undefined }])
  return { prefix, variables: Object.fromEntries(fields), checksums: {} } as EnvDeclarations
}
