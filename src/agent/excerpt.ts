import { maskSecrets } from '../report/secrets.ts'

/** Outside text, short enough for a message. It is masked first, or the cut could leave half a secret. */
export function excerpt(text: string, length: number): string {
  const masked = maskSecrets(text).trim()
  return masked.length > length ? `${masked.slice(0, length)}…` : masked
}
