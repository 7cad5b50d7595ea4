import { readFileWithin } from '../files/read.ts'

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** Empty for a file that cannot be read, which for a file of our own state is no error. */
export function stateText(file: string, maxBytes: number): string {
  const read = readFileWithin(file, maxBytes)
  return 'bytes' in read ? String(read.bytes) : ''
}
