import type { ProblemCode } from '../../report/codes.ts'
import type { ProblemDetails } from '../../report/problem.ts'
import { LITERAL_DOLLAR } from './value.ts'

export interface ExpansionScope {
  /** The variable whose value is being expanded. */
  own: string
  /** These may be unset, since their declarations decide that. */
  declared: readonly string[]
  lookUp: (name: string) => string | undefined
  /** The message follows the variable's name. */
  report: (code: ProblemCode, details: ProblemDetails) => void
}

/** A reference whose `}` is still to come. */
interface OpenReference {
  /** Whether the text around it goes into the result. */
  wasActive: boolean
  /** Set for a `${NAME:?why}` that is not met. It is reported once the end of `why` is known. */
  unmet?: { name: string; value: string | undefined; whyStart: number }
}

const UNSUPPORTED = {
  message: 'holds a "${" that stays as written',
  hint: 'write ${NAME} or ${NAME:-fallback}, or put the value in single quotes',
}

/** `${NAME}`, the start of `${NAME:-…}` or its like, a lone `${`, `$` or `}`, or plain text. */
const TOKEN = /\$\{(?:(\w+)(\}|:?[-+?]))?|[$}]|[^$}]+/g

/**
 * Expands `${NAME}` and the shell's `-`, `+` and `?` forms in one pass. With a colon, an empty
 * value counts as unset. The text after the sign may nest, and is evaluated only if it is needed.
 */
export function expand(
  template: string,
  { own, declared, lookUp, report }: ExpansionScope,
): string {
  const open: OpenReference[] = []
  // False inside the text of a form that does not need it, such as the fallback of a set variable.
  let isActive = true
  let result = ''
  for (const { 0: token, 1: name, 2: operator, index } of template.matchAll(TOKEN)) {
    if (token === '}' && open.length > 0) {
      const { wasActive, unmet } = open.pop()!
      if (unmet)
        report('env-reference-required', {
          message: `requires ${unmet.name === own ? 'a value' : unmet.name}, which is ${unmet.value === undefined ? 'not set' : 'empty'}`,
          // It is not expanded, so it shows no secret.
          hint: asText(template.slice(unmet.whyStart, index)).trim() || `set ${unmet.name}`,
        })
      isActive = wasActive
    } else if (!isActive) {
      // Only follow the nesting.
      if (name !== undefined && operator !== '}') open.push({ wasActive: false })
    } else if (name === undefined) {
      if (token === '${') report('env-not-expanded', UNSUPPORTED)
      result += asText(token)
    } else if (operator === '}') {
      const value = lookUp(name)
      if (value === undefined && !declared.includes(name))
        report('env-reference-unset', {
          // `NAME=${NAME},more` may have nothing to extend.
          severity: name === own ? 'warning' : 'error',
          message: `refers to ${name}, which is not set`,
          hint: `set it, or write \${${name}:-fallback}`,
        })
      result += value ?? ''
    } else {
      const value = lookUp(name)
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
  report('env-not-expanded', UNSUPPORTED)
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
    hint: `write \${${name ?? 'NAME'}} to expand it, or put the value in single quotes`,
  }
}

function asText(template: string): string {
  return template.replaceAll(LITERAL_DOLLAR, '$')
}
