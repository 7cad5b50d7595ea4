import { type App, declaringFilesOf } from '../../../app/app.ts'
import { defineEnv, type EnvDeclarations } from '../../../env/declarations/define.ts'
import {
  type DescribedDeclarations,
  describeDeclarations,
} from '../../../env/declarations/describe.ts'
import type { Field } from '../../../env/declarations/field.ts'
import { isSecretName } from '../../../report/secrets/names.ts'
import type { Cache } from '../cache.ts'
import { type Declarations, resolved, type Tier } from '../snapshot.ts'

/** It has no defaults and no descriptions, since it goes into the cache. */
export function declarationsTier(
  app: App,
  { prefix, variables, checksums }: DescribedDeclarations,
): Tier<Declarations> {
  const [first] = app.declarations ? [] : declaringFilesOf(app)
  const constant = app.declarations ? 'the bin' : 'no cordis.env file'
  const listed = variables.map(({ name, type, required, secret, hasDefault, file = first }) => {
    const source = file !== first && { source: { file: file! } }
    return { name, type, required, secret, hasDefault, ...source }
  })
  return resolved(first ? { file: first } : { constant }, { prefix, variables: listed, checksums })
}

export function cachedDeclarations(app: App, cache: Cache): Tier<Declarations> {
  if (declaringFilesOf(app).length > 0) return cache.read('declarations')
  return declarationsTier(app, describeDeclarations(app.declarations))
}

/**
 * Declarations made from the cache, whose fields accept any value. With them, the usual rules find
 * which variables are secret, missing or undeclared.
 */
export function placeholderDeclarations({ prefix, variables }: Declarations): EnvDeclarations {
  const read: Field['read'] = (value) => ({ value })
  const placeholder = { value: '?', text: '?' }
  const fields = variables.map(({ name, hasDefault, secret, ...field }) => {
    // A name that looks secret is cached as not secret only if it was declared `secret: false`.
    const isPublic = !secret && isSecretName(name)
    return [name, { ...field, secret, isPublic, read, ...(hasDefault && { default: placeholder }) }]
  })
  return { ...defineEnv({}), prefix, variables: Object.fromEntries(fields) }
}
