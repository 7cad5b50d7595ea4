import { LITERAL_DOLLAR } from './value.ts'

export interface ExpansionScope {
  lookUp(name: string): string | undefined
  unset(name: string): void
  /** Called for a `${NAME:?why}` that is not met. `why` is as written, so it holds no value. */
  required(name: string, value: string | undefined, why: string): void
  /** Called for a `${` that is none of the forms, and so stays as written. */
  unsupported(): void
}

/** A reference whose `}` is still to come. */
interface OpenReference {
  /** Whether the text around it is being written out. */
  wasLive: boolean
  unmet?: { name: string; value: string | undefined; whyStart: number }
}

const TOKEN = /\$\{(?:(\w+)(\}|:?[-+?]))?|[$}]|[^$}]+/g

/**
 * Expands `${NAME}` and the shell's `-`, `+` and `?` forms in one pass. With a colon, an empty
 * value counts as unset. The text after the sign may nest, and is evaluated only if it is needed.
 */
export function expand(template: string, scope: ExpansionScope): string {
  const open: OpenReference[] = []
  let live = true
  let result = ''
  for (const { 0: token, 1: name, 2: operator, index } of template.matchAll(TOKEN)) {
    if (token === '}' && open.length > 0) {
      const { wasLive, unmet } = open.pop()!
      if (unmet)
        scope.required(unmet.name, unmet.value, asText(template.slice(unmet.whyStart, index)))
      live = wasLive
    } else if (!live) {
      if (name !== undefined && operator !== '}') open.push({ wasLive: false })
    } else if (name === undefined) {
      if (token === '${') scope.unsupported()
      result += asText(token)
    } else if (operator === '}') {
      const value = scope.lookUp(name)
      if (value === undefined) scope.unset(name)
      result += value ?? ''
    } else {
      const value = scope.lookUp(name)
      const isSet: boolean = operator!.startsWith(':') ? Boolean(value) : value !== undefined
      const sign = operator!.at(-1)
      const isUnmet = sign === '?' && !isSet
      open.push({
        wasLive: true,
        unmet: isUnmet ? { name, value, whyStart: index + token.length } : undefined,
      })
      if (sign !== '+') result += value ?? ''
      live = sign === '+' ? isSet : sign === '-' && !isSet
    }
  }
  if (open.length === 0) return result
  scope.unsupported()
  return asText(template)
}

function asText(template: string): string {
  return template.replaceAll(LITERAL_DOLLAR, '$')
}
