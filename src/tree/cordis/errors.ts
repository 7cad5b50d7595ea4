// What cordis means by its errors. It has no codes for most, so their messages have to be read.
// test/boot/contract.test.ts pins each of them.

import { describeCause, errorCode } from '../../report/cause.ts'

export type CordisFault =
  | { kind: 'duplicate-service' | 'not-injected'; service: string }
  | { kind: 'invalid-effect' | 'lost-object' | 'lost-nothing'; service?: undefined }

/** What cordis means by an error. */
export function cordisFault(error: unknown): CordisFault | undefined {
  const text = describeCause(error)
  // cordis wraps a thrown value that is no Error in `new Error(value)`.
  if (text === '[object Object]') return { kind: 'lost-object' }
  if (text === 'Error') return { kind: 'lost-nothing' }
  if (text.includes('Invalid effect')) return { kind: 'invalid-effect' }
  const duplicate = /service "(.+?)" has been registered at </.exec(text)?.[1]
  if (duplicate) return { kind: 'duplicate-service', service: duplicate }
  const missing = /cannot get property "(.+?)" without inject/.exec(text)?.[1]
  return missing === undefined ? undefined : { kind: 'not-injected', service: missing }
}

export function isValidationError(error: unknown): boolean {
  return Symbol.for('ValidationError') in (error as object)
}

/** What a start meets because it is being stopped, and through no fault of its own. */
export function isCancellation(error: unknown): boolean {
  const { name, message } = Object(error) as Error
  return (
    errorCode(error) === 'INACTIVE_EFFECT' ||
    name === 'AbortError' ||
    String(message).endsWith(' in inactive context')
  )
}
