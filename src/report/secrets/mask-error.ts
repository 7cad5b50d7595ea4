import { attempt } from '../cause.ts'
import { setOwn } from '../collections.ts'
import { mapSecrets, maskValue } from './data.ts'
import { isSecretName } from './names.ts'

/**
 * For an error that someone else will print. It is the error itself if that holds no secret, and
 * otherwise a masked copy of the same class, with the same fields.
 */
export function maskError(error: Error, mask: (text: string) => string): Error {
  const copies = new Map<Error, Error>()

  function holdsSecret(value: unknown): boolean {
    const text = textOf(value)
    return text === undefined || mask(text) !== text
  }

  function maskMember(value: unknown, isSecret: boolean): unknown {
    if (Object(value) !== value) return maskValue(value, isSecret, mask)
    if (value instanceof Error) return copies.get(value) ?? maskedCopy(value)
    // An instance, such as a request with its headers, cannot be copied, so its text is used.
    return holdsSecret(value) ? mask(textOf(value) ?? 'a value that cannot be printed') : value
  }

  function maskedCopy(original: Error): Error {
    const copy = new Error()
    delete copy.stack
    Object.setPrototypeOf(copy, Object.getPrototypeOf(original) as object)
    copies.set(original, copy)
    for (const [key, { enumerable }] of fieldsOf(original)) {
      const field: unknown = attempt(() => Reflect.get(original, key) as unknown)
      const isSecret = isSecretName(String(key), field)
      setOwn(copy, key, mapSecrets(field, maskMember, { isSecret }), enumerable)
    }
    return copy
  }

  return holdsSecret(error) ? maskedCopy(error) : error
}

/** Everything that a logger might print of a value. */
function textOf(value: unknown): string | undefined {
  const { inspect } = process.getBuiltinModule('node:util')
  const whole = { showHidden: true, depth: 5, maxStringLength: null, maxArrayLength: null }
  return attempt(() => inspect(value, whole) + (value instanceof Error ? ` ${value.message}` : ''))
}

/** Its own fields and its class's getters. On a copy, a getter of a private field would throw. */
function fieldsOf(error: Error): Map<string | symbol, PropertyDescriptor> {
  const fields = new Map<string | symbol, PropertyDescriptor>()
  let owner: object = error
  for (; owner !== Error.prototype; owner = Object.getPrototypeOf(owner) as object) {
    for (const key of Reflect.ownKeys(owner)) {
      const field = Object.getOwnPropertyDescriptor(owner, key)!
      if (!fields.has(key) && (owner === error || field.get)) fields.set(key, field)
    }
  }
  return fields
}
