import { isMap } from '../config/entry.ts'
import type { Redactor } from '../report/secrets/redactor.ts'
import { parseJson } from '../system/state.ts'

/** Shortens outside text for a message. Masks it first, or the cut could leave half a secret. */
export function excerpt(text: string, length: number, redactor: Redactor): string {
  const masked = redactor.mask(text).trim()
  return masked.length > length ? `${masked.slice(0, length)}…` : masked
}

/** Shortens a tool's result, with a note that tells the model why. */
export function cut(result: string, length: number, reason: string): string {
  if (result.length <= length) return result
  // Copied through a buffer, since a slice would keep the whole text in memory.
  return `${Buffer.from(result.slice(0, length)).toString()}\n[cut ${reason}]`
}

const MAX_PIECES = 256

/** Splits a finished text between words, so that it streams as a live answer does. */
export function splitForStreaming(text: string): string[] {
  const step = Math.floor(text.length / MAX_PIECES) + 1
  return text.match(new RegExp(`[^]{1,${step}}[^ ]*`, 'g')) ?? []
}

/** Undefined unless the text is a JSON object. Models send '' for a tool without parameters. */
export function parseArguments(text: string): Record<string, unknown> | undefined {
  const value = parseJson(text.trim() || '{}')
  return isMap(value) ? value : undefined
}
