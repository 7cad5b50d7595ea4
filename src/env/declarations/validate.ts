// Resolves layers under declarations: which value each declared variable takes, and its type.

import { resolve } from 'node:path'
import { isFatal, problem, type Problem, withHint } from '../../report/problem.ts'
import { type Environment, expandHome } from '../../system/folders.ts'
import {
  describeVariable,
  type EnvEntry,
  type EnvLayer,
  type EnvOrigin,
  originPosition,
  recordOf,
  type ResolvedEnv,
} from '../layers/layers.ts'
import {
  type Candidate,
  type Evaluated,
  resolveLayers,
  type ValueChooser,
} from '../layers/resolve.ts'
import { SETTING_TYPES } from '../settings.ts'
import {
  type Complaint,
  createField,
  type Field,
  type Fields,
  isSecret,
  secretFileNames,
} from './field.ts'
import { isServiceLink, undeclaredProblems } from './undeclared.ts'

export interface EnvSummary {
  /** The variables that were given a good value. */
  configured: readonly string[]
  /** The variables that took their default. */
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
  /** Also validates our own `CORDIS_*` variables. */
  checksSettings?: boolean
  prefixes: readonly (string | undefined)[]
  /** The variables from the shell and the command line, for the home folder and service links. */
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
  const { fields, whereToSet = 'in .env or in the environment' } = rules
  const validator = new Validator(rules)
  const resolved = resolveLayers([defaultsOf(fields), ...layers], validator)

  const problems = [...resolved.problems, ...validator.problems]
  for (const [name, field] of Object.entries(fields)) {
    if (field.required && isBlank(resolved.values[name]))
      problems.push(missing(name, field, resolved.variables[name]?.origin, whereToSet))
  }
  const known = [...validator.fields.keys(), ...secretFileNames(fields)]
  const undeclared = undeclaredProblems(resolved, rules, known, validator.ignoredLinks)
  const withWayOut = (found: Problem): Problem =>
    isFatal(found) ? withHint(found, fields[found.variable!]?.declaredIn?.wayOut) : found
  return {
    ...resolved,
    problems: [...problems, ...undeclared].map(withWayOut),
    declared: validator.typedValues(),
  }
}

/** The invalid values of our own variables, for a boot that was given no layered environment. */
export function settingProblems(env: Environment): readonly Problem[] {
  const values = recordOf(Object.keys(SETTING_TYPES).map((name) => [name, env[name]]))
  const rules = { fields: {}, checksSettings: true, prefixes: [], given: {}, cwd: '.' }
  return resolveDeclared([{ name: 'environment', values }], rules).problems
}

/** Picks the value of each declared variable from its candidates, and keeps its typed value. */
class Validator implements ValueChooser {
  readonly fields: Map<string, Field>
  readonly problems: Problem[] = []
  /** The declared variables whose Kubernetes service links were no valid values. */
  readonly ignoredLinks: string[] = []
  readonly #rules: Rules
  readonly #outcomes = new Map<string, { value: unknown; isDefault: boolean } | 'invalid'>()

  constructor(rules: Rules) {
    this.#rules = rules
    this.fields = new Map(Object.entries(rules.fields))
    if (!rules.checksSettings) return
    for (const [name, type] of Object.entries(SETTING_TYPES))
      this.fields.set(name, createField<unknown>(type, { optional: true }))
  }

  isDeclared(name: string): boolean {
    return this.fields.has(name)
  }

  choose(
    name: string,
    candidates: readonly Candidate[],
    evaluate: (index: number) => Evaluated,
  ): Evaluated {
    const field = this.fields.get(name)!
    const { given } = this.#rules
    const defaultIndex = candidates[0]?.origin.layer === 'default' ? 0 : -1
    const tryCandidate = (index: number): Evaluated => {
      const result = evaluate(index)
      if (result.value === undefined) return result
      const { origin, value: written } = candidates[index]!
      const isDefault = index === defaultIndex
      if (!isDefault && isBlank(result.value))
        return defaultIndex < 0 ? result : tryCandidate(defaultIndex)

      const reading = this.#read(field, result.value)
      if ('value' in reading) {
        this.#outcomes.set(name, { value: reading.value, isDefault })
        // The text "false" is truthy, so a default of false sets no variable.
        return { ...result, value: isDefault && reading.value === false ? undefined : reading.text }
      }
      if (written === given[name] && isServiceLink(name, given)) {
        this.ignoredLinks.push(name)
        return tryCandidate(index - 1)
      }
      const onlyWarns = Boolean(field.lenient) && !field.required && !isDefault
      this.problems.push(
        invalid(name, field, { ...reading, text: result.value, origin, onlyWarns }),
      )
      if (onlyWarns) return tryCandidate(defaultIndex)
      this.#outcomes.set(name, 'invalid')
      return result
    }
    return tryCandidate(candidates.length - 1)
  }

  typedValues(): DeclaredValues {
    const fields = Object.entries(this.#rules.fields)
    const values: [string, unknown][] = []
    const configured: string[] = []
    const defaulted: string[] = []
    for (const [name, field] of fields) {
      // A default that has no text is in no layer, so it has no outcome yet.
      const outcome =
        this.#outcomes.get(name) ?? (field.default && { ...field.default, isDefault: true })
      if (!outcome || outcome === 'invalid') continue
      values.push([name, outcome.value])
      if (outcome.isDefault) defaulted.push(name)
      else configured.push(name)
    }
    const summary = Object.freeze({ configured, defaulted, total: fields.length })
    return Object.freeze({ values: Object.freeze(Object.fromEntries(values)), summary })
  }

  /** `text` is what goes into the environment. For a path, that is the absolute path. */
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
  const values = recordOf<EnvEntry | string | undefined>([])
  for (const [name, { derive, default: fixed }] of Object.entries(fields))
    values[name] = derive ? { value: '(derived)', derive } : fixed?.text
  return { name: 'default', values }
}

/** A blank value counts as not given, since a copied `.env.example` leaves `NAME=`. */
function isBlank(value = ''): boolean {
  return value.trim() === ''
}

interface Rejection extends Complaint {
  text: string
  origin: EnvOrigin
  onlyWarns: boolean
}

function invalid(name: string, field: Field, rejection: Rejection): Problem {
  const { complaint, text, origin, onlyWarns } = rejection
  const { detail, hint }: Partial<Complaint> = isSecret(name, field) ? {} : rejection
  const instead = field.default || field.derive ? 'its default is used' : 'it is left unset'
  let message = `${describeVariable(name, origin)} ${complaint}`
  if (detail) message += ` (${detail})`
  if (onlyWarns) message += `, so ${instead}`
  const hasQuotes = !origin.file && /^(["']).*\1$/s.test(text)
  return problem('env-invalid', {
    severity: onlyWarns ? 'warning' : 'error',
    message,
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
