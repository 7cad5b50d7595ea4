import { attempt } from '../report/cause.ts'
import type { Redactor } from '../report/secrets/redactor.ts'

/** Outside text, short enough for a message. Masked first, or the cut could leave half a secret. */
export function excerpt(text: string, length: number, redactor: Redactor): string {
  const masked = redactor.mask(text).trim()
  return masked.length > length ? `${masked.slice(0, length)}…` : masked
}

const MAX_PIECES = 256

/** Cuts a finished text between words, so that it streams as a live answer does. */
export function* inPieces(text: string): Generator<string, void> {
  const step = Math.ceil(text.length / MAX_PIECES)
  for (let start = 0; start < text.length;) {
    const space = text.indexOf(' ', start + step)
    const end = space < 0 ? text.length : space
    yield text.slice(start, end)
    start = end
  }
}

/** Undefined for text that is not JSON. Any JSON value gives an object. */
export function parseObject(text: string): object | undefined {
  return attempt(() => Object(JSON.parse(text)) as object)
}

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Undefined unless they are a JSON object. Models write nothing for a tool that takes nothing. */
export function parseArguments(text: string): Record<string, unknown> | undefined {
  const value: unknown = attempt(() => JSON.parse(text.trim() || '{}'))
  return isMap(value) ? value : undefined
}

/** The id of a JSON-RPC message that is not parsed, if only plain members come before it. */
const LEADING_ID =
  /^\s*\{(?:\s*"\w+"\s*:\s*"[^"\\]*"\s*,)*?\s*"id"\s*:\s*(?:(-?\d+)\s*[,}]|"([^"\\]*)")/

export function leadingId(text: string): string | number | null {
  const [, digits, name] = LEADING_ID.exec(text.slice(0, 1024)) ?? []
  return digits ? Number(digits) : (name ?? null)
}
