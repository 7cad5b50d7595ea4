import type { ProblemDetails } from '../../report/problem.ts'
import { LITERAL_DOLLAR } from './value.ts'

export interface ExpansionScope {
  lookUp(name: string): string | undefined
  /** Called for a `${NAME}` that is not set. */
  onUnset(name: string): void
  /** Called for a `${NAME:?why}` that is not met. `why` is not expanded, so it shows no secret. */
  onRequired(name: string, value: string | undefined, why: string): void
  /** Called for a `${` that is none of the forms, and so stays as written. */
  onUnsupported(): void
}

/** A reference whose `}` is still to come. */
interface OpenReference {
  /** Whether the text around it goes into the result. */
  wasActive: boolean
  /** Set for a `${NAME:?why}` that is not met. It is reported once the end of `why` is known. */
  unmet?: { name: string; value: string | undefined; whyStart: number }
}

/** `${NAME}`, the start of `${NAME:-…}` or its like, a lone `${`, `$` or `}`, or plain text. */
const TOKEN = /\$\{(?:(\w+)(\}|:?[-+?]))?|[$}]|[^$}]+/g

/**
 * Expands `${NAME}` and the shell's `-`, `+` and `?` forms in one pass. With a colon, an empty
 * value counts as unset. The text after the sign may nest, and is evaluated only if it is needed.
 */
export function expand(template: string, scope: ExpansionScope): string {
  const open: OpenReference[] = []
  // False inside the text of a form that does not need it, such as the fallback of a set variable.
  let isActive = true
  let result = ''
  for (const { 0: token, 1: name, 2: operator, index } of template.matchAll(TOKEN)) {
    if (token === '}' && open.length > 0) {
      const { wasActive, unmet } = open.pop()!
      if (unmet)
        scope.onRequired(unmet.name, unmet.value, asText(template.slice(unmet.whyStart, index)))
      isActive = wasActive
    } else if (!isActive) {
      // Only follow the nesting.
      if (name !== undefined && operator !== '}') open.push({ wasActive: false })
    } else if (name === undefined) {
      if (token === '${') scope.onUnsupported()
      result += asText(token)
    } else if (operator === '}') {
      const value = scope.lookUp(name)
      if (value === undefined) scope.onUnset(name)
      result += value ?? ''
    } else {
      const value = scope.lookUp(name)
      const isSet: boolean = operator!.startsWith(':') ? Boolean(value) : value !== undefined
      const sign = operator!.at(-1)
      const isUnmet = sign === '?' && !isSet
      open.push({
        wasActive: true,
        unmet: isUnmet ? { name, value, whyStart: index + token.length } : undefined,
      })
      if (sign !== '+') result += value ?? ''
      isActive = (sign === '+' && isSet) || (sign === '-' && !isSet)
    }
  }
  if (open.length === 0) return result
  scope.onUnsupported()
  return asText(template)
}

/**
 * What a shell would substitute, and `expand` leaves. It is an error for the `$name` of a variable,
 * and for a value that is one `$(command)`. Anything else may be a part of a password.
 */
export function shellSubstitution(
  template: string,
  isVariable: (name: string) => boolean,
): ProblemDetails | undefined {
  const name = template.match(/(?<=(?<!\$)\$)_*[a-z]\w*/gi)?.find(isVariable)
  if (!name && !/(?<![\w$])\$(?:[A-Z][A-Z\d_]{2,}\b|\([a-z])/.test(template)) return
  return {
    severity: name || /^\$\(.*\)$/s.test(template) ? 'error' : 'warning',
    message: 'holds a $NAME or $(command), which stays as written',
    hint: `a reference is \${${name ?? 'NAME'}}, and single quotes mark it as text`,
  }
}

function asText(template: string): string {
  return template.replaceAll(LITERAL_DOLLAR, '$')
}
