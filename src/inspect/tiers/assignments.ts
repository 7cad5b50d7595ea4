import { isSecretName, MASK } from '../../report/secrets.ts'

const NAME = /(?<![\w.-])([\w.-]+)=/g
/** In a URL's query a value ends at the next parameter, and elsewhere at the end of its word. */
const VALUE = /(?<=[?&][\w.-]+=)[^\s&#"']+|"[^"]*"|'[^']*'|[^\s"']+/y

/** Masks what a script, a URL or a connection string gives to a secret's name: `TOKEN=…`, `--api-key=…`, `?password=…`. */
export function maskAssignments(text: string): string {
  let masked = ''
  let from = 0
  for (const { 0: whole, 1: name, index } of text.matchAll(NAME)) {
    VALUE.lastIndex = index + whole.length
    if (index < from || !isSecretName(name!) || !VALUE.test(text)) continue
    masked += text.slice(from, index) + whole + MASK
    from = VALUE.lastIndex
  }
  return masked + text.slice(from)
}
