import { attempt } from '../cause.ts'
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

  function maskField(key: string | symbol, field: unknown): unknown {
    const isSecret = isSecretName(String(key), field)
    return mapSecrets(field, maskMember, { isSecret })
  }

  function maskMember(value: unknown, isSecret: boolean): unknown {
    if (Object(value) !== value) return maskValue(value, isSecret, mask)
    if (value instanceof Error) return copies.get(value) ?? maskedCopy(value)
    // An instance, such as a request with its headers, cannot be copied. Its text can.
    return holdsSecret(value) ? mask(textOf(value) ?? 'a value that cannot be printed') : value
  }

  function maskedCopy(original: Error): Error {
    const copy = new Error()
    delete copy.stack
    Object.setPrototypeOf(copy, Object.getPrototypeOf(original) as object)
    copies.set(original, copy)
    for (const [key, { enumerable }] of fieldsOf(original)) {
      const field: unknown = attempt(() => Reflect.get(original, key) as unknown)
      const value = maskField(key, field)
      Object.defineProperty(copy, key, { value, enumerable, writable: true, configurable: true })
    }
    return copy
  }

  return holdsSecret(error) ? maskedCopy(error) : error
}

/** All that a logger may print of a value. */
function textOf(value: unknown): string | undefined {
  const { inspect } = process.getBuiltinModule('node:util')
  const whole = { showHidden: true, depth: 5, maxStringLength: null, maxArrayLength: null }
  return attempt(() => inspect(value, whole) + (value instanceof Error ? ` ${value.message}` : ''))
}

/** Its own fields, and its class's getters, which would not find their private fields on a copy. */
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
