import { LITERAL_DOLLAR } from './value.ts'

export interface ExpansionScope {
  lookUp(name: string): string | undefined
  unset(name: string): void
  /** Called for a `${` that is not one of the two forms, and so stays as written. */
  unsupported(): void
}

interface Fallback {
  /** Whether the text around it is being written out. */
  wasLive: boolean
}

/**
 * Expands `${NAME}` and `${NAME:-fallback}` in one pass. A fallback may nest, and is evaluated only
 * if it is needed.
 */
export function expand(template: string, scope: ExpansionScope): string {
  const open: Fallback[] = []
  let live = true
  let result = ''
  for (const [token, name, ending] of template.matchAll(/\$\{(?:(\w+)(\}|:-))?|[$}]|[^$}]+/g)) {
    if (name !== undefined) {
      const value: string | undefined = live ? scope.lookUp(name) : ''
      result += value ?? ''
      if (ending === ':-') {
        open.push({ wasLive: live })
        live &&= !value
      } else if (value === undefined) {
        scope.unset(name)
      }
    } else if (token === '}' && open.length > 0) {
      live = open.pop()!.wasLive
    } else if (live) {
      if (token === '${') scope.unsupported()
      result += token.replaceAll(LITERAL_DOLLAR, '$')
    }
  }
  if (open.length === 0) return result
  scope.unsupported()
  return template.replaceAll(LITERAL_DOLLAR, '$')
}
