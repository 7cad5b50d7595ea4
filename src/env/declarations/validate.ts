// Resolves layers under declarations: which value each declared variable takes, and its type.

import { resolve } from 'node:path'
import { isFatal, problem, type Problem, withHint } from '../../report/problem.ts'
import { type Environment, expandHome } from '../../system/folders.ts'
import type { Declared, Evaluated } from '../layers/evaluate.ts'
import {
  type Candidate,
  describeVariable,
  type EnvEntry,
  type EnvLayer,
  type EnvOrigin,
  originPosition,
  recordOf,
  type ResolvedEnv,
} from '../layers/layers.ts'
import { resolveLayers } from '../layers/resolve.ts'
import { type Complaint, type Field, type Fields, isSecret, secretFileNames } from './field.ts'
import { isServiceLink, undeclaredProblems } from './undeclared.ts'

export interface EnvSummary {
  /** Those that were given a good value. */
  configured: readonly string[]
  /** Those that took their default. */
  defaulted: readonly string[]
  total: number
}

export interface DeclaredValues<Values = Record<string, unknown>> {
  values: Readonly<Values>
  summary: EnvSummary
}

/** A variable with a fatal problem is left out, so all values are there only if it is `ok`. */
export type ParsedEnv<Values = Record<string, unknown>> = { problems: readonly Problem[] } & (
  | ({ ok: true } & DeclaredValues<Values>)
  | ({ ok: false } & DeclaredValues<Partial<Values>>)
)

export interface Rules {
  fields: Fields
  /** Checked like `fields`, but their defaults stay out of the environment. */
  settings?: Fields
  prefixes: readonly (string | undefined)[]
  /** What no file has set. It gives the home folder and the service links. */
  given: Environment
  /** Where a relative path starts. */
  cwd: string
  /** For a required variable that is not set. It follows "set it". */
  whereToSet?: string
}

export interface ValidatedEnv extends ResolvedEnv {
  declared: DeclaredValues
}

/** Resolves `layers` over the declared defaults. A reference sees the value that the app gets. */
export function resolveDeclared(layers: readonly EnvLayer[], rules: Rules): ValidatedEnv {
  const { fields, settings, whereToSet = 'in .env or in the environment' } = rules
  const chooser = new Chooser(rules)
  const resolved = resolveLayers([defaultsOf(fields), ...layers], chooser)
  const problems = [
    ...resolved.problems,
    ...chooser.problems,
    ...Object.entries(fields)
      .filter(([name, { required }]) => required && isBlank(resolved.values[name]))
      .map(([name, field]) => missing(name, field, resolved.variables[name]?.origin, whereToSet)),
    ...undeclaredProblems(resolved, {
      ...rules,
      known: [...Object.keys({ ...fields, ...settings }), ...secretFileNames(fields)],
      ignoredLinks: chooser.ignoredLinks,
    }),
  ].map((found) => (isFatal(found) ? withHint(found, fields[found.variable!]?.wayOut) : found))
  return { ...resolved, problems, declared: chooser.typedValues() }
}

/** Picks the value of each declared variable from its layers, and keeps what that value reads as. */
class Chooser implements Declared {
  readonly problems: Problem[] = []
  readonly ignoredLinks: string[] = []
  readonly #rules: Rules
  readonly #fields: ReadonlyMap<string, Field>
  readonly #outcomes = new Map<string, { value: unknown; isDefault: boolean } | 'invalid'>()

  constructor(rules: Rules) {
    this.#rules = rules
    this.#fields = new Map(Object.entries({ ...rules.fields, ...rules.settings }))
  }

  isDeclared(name: string): boolean {
    return this.#fields.has(name)
  }

  choose(name: string, stack: readonly Candidate[], at: (index: number) => Evaluated): Evaluated {
    const field = this.#fields.get(name)!
    const defaultIndex = stack[0]?.origin.layer === 'default' ? 0 : -1
    const take = (index: number): Evaluated => {
      const result = at(index)
      if (result.value === undefined) return result
      const { origin, value: written } = stack[index]!
      const isDefault = index === defaultIndex
      if (!isDefault && isBlank(result.value)) return defaultIndex < 0 ? result : take(defaultIndex)

      const reading = this.#read(field, result.value)
      if ('value' in reading) {
        this.#outcomes.set(name, { value: reading.value, isDefault })
        // The text "false" is truthy, so a default of false sets no variable.
        return { ...result, value: isDefault && reading.value === false ? undefined : reading.text }
      }
      if (written === this.#rules.given[name] && isServiceLink(name, this.#rules.given)) {
        this.ignoredLinks.push(name)
        return take(index - 1)
      }
      const isForgiven = Boolean(field.lenient) && !field.required && !isDefault
      this.problems.push(
        invalid(name, field, { ...reading, text: result.value, origin, isForgiven }),
      )
      if (isForgiven) return take(defaultIndex)
      this.#outcomes.set(name, 'invalid')
      return result
    }
    return take(stack.length - 1)
  }

  typedValues(): ValidatedEnv['declared'] {
    const fields = Object.entries(this.#rules.fields)
    const typed = fields.flatMap(([name, field]) => {
      // A default that no text stands for is in no layer.
      const outcome =
        this.#outcomes.get(name) ?? (field.default && { ...field.default, isDefault: true })
      return typeof outcome === 'object' ? [{ name, ...outcome }] : []
    })
    const namesOf = (isDefault: boolean): readonly string[] =>
      Object.freeze(typed.filter((one) => one.isDefault === isDefault).map(({ name }) => name))
    return Object.freeze({
      values: Object.freeze(Object.fromEntries(typed.map(({ name, value }) => [name, value]))),
      summary: Object.freeze({
        configured: namesOf(false),
        defaulted: namesOf(true),
        total: fields.length,
      }),
    })
  }

  /** `text` is what goes into the environment. Only here are the app's folders known. */
  #read(field: Field, text: string): { value: unknown; text: string } | Complaint {
    if (field.type !== 'path') {
      const reading = field.read(text)
      return 'value' in reading ? { value: reading.value, text } : reading
    }
    const expanded = expandHome(text, this.#rules.given)
    if (expanded.startsWith('~'))
      return {
        complaint: 'starts with a "~" that cannot be expanded',
        hint: 'write the whole path',
      }
    const path = resolve(this.#rules.cwd, expanded)
    return { value: path, text: path }
  }
}

function defaultsOf(fields: Fields): EnvLayer {
  const entries = Object.entries(fields).map(
    ([name, { derive, default: fixed }]): [string, EnvEntry | string | undefined] => [
      name,
      derive ? { value: '(derived)', derive } : fixed?.text,
    ],
  )
  return { name: 'default', values: recordOf(entries) }
}

/** `NAME=` is how a copied example leaves a variable. */
function isBlank(value = ''): boolean {
  return value.trim() === ''
}

interface Rejection extends Complaint {
  text: string
  origin: EnvOrigin
  isForgiven: boolean
}

function invalid(name: string, field: Field, rejection: Rejection): Problem {
  const { complaint, text, origin, isForgiven } = rejection
  const { detail, hint }: Partial<Complaint> = isSecret(name, field) ? {} : rejection
  const instead = field.default || field.derive ? 'its default is used' : 'it is left unset'
  const hasQuotes = !origin.file && /^(["']).*\1$/s.test(text)
  return problem('env-invalid', {
    severity: isForgiven ? 'warning' : 'error',
    message: `${describeVariable(name, origin)} ${complaint}${detail ? ` (${detail})` : ''}${isForgiven ? `, so ${instead}` : ''}`,
    hint: hasQuotes ? "remove the quotes around it, which Docker's --env-file leaves on" : hint,
    position: originPosition(origin),
    variable: name,
  })
}

function missing(
  name: string,
  { description }: Field,
  origin: EnvOrigin | undefined,
  whereToSet: string,
): Problem {
  const state = origin ? `${describeVariable(name, origin)} is empty` : `${name} is not set`
  return problem('env-missing', {
    message: `${state}, but is required${description ? ` (${description})` : ''}`,
    hint: origin ? 'give it a value' : `set it ${whereToSet}`,
    position: origin && originPosition(origin),
    variable: name,
  })
}
