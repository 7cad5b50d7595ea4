// Checks the options of our public functions.

import { nearest } from './suggest.ts'

/** What an option's value must be. `expected` follows "must be". */
export type OptionKind = readonly [expected: string, isValid: (value: unknown) => boolean]

const isText = (value: unknown): boolean => typeof value === 'string'
const isPath = (value: unknown): boolean => isText(value) || value instanceof URL
const isObject = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !('then' in value)

export const KINDS = {
  text: ['text', isText],
  boolean: ['true or false', (value) => typeof value === 'boolean'],
  number: ['a number', (value) => typeof value === 'number' && !Number.isNaN(value)],
  milliseconds: [
    'a number of milliseconds above 0',
    (value) => typeof value === 'number' && value > 0,
  ],
  function: ['a function', (value) => typeof value === 'function'],
  object: ['an object', isObject],
  list: ['a list', Array.isArray],
  texts: ['a list of texts', (value) => Array.isArray(value) && value.every(isText)],
  path: ['a path or a file URL', isPath],
  paths: ['a path or a file URL, or a list of them', (value) => [value].flat().every(isPath)],
  variables: [
    'an object whose values are text',
    (value) => isObject(value) && Object.values(value).every((one) => isText(one ?? '')),
  ],
} satisfies Record<string, OptionKind>

/**
 * Throws a `TypeError` for options that cannot be followed. The types refuse these calls too, so
 * this is for JavaScript callers. It never quotes a value, which may be a secret.
 */
export function checkOptions(
  owner: string,
  options: unknown,
  kinds: Readonly<Record<string, OptionKind>>,
): void {
  if (options instanceof Promise)
    throw new TypeError(`${owner} was given a promise for its options; put await before it`)
  const names = Object.keys(kinds)
  if (!isObject(options))
    throw new TypeError(`${owner} takes its options as an object, such as { ${names[0]}: … }`)
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue
    if (!Object.hasOwn(kinds, name)) {
      const meant = nearest(name, names) ?? names.find((known) => known.startsWith(name))
      const hint = meant ? `did you mean "${meant}"?` : `it takes ${names.join(', ')}`
      throw new TypeError(`${owner} has no option "${name}"; ${hint}`)
    }
    const [expected, isValid] = kinds[name]!
    if (!isValid(value)) throw new TypeError(`the option "${name}" of ${owner} must be ${expected}`)
  }
}
