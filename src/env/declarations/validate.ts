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
import { type Candidate, type Choose, type Evaluated, resolveLayers } from '../layers/resolve.ts'
import { SETTING_TYPES } from '../settings.ts'
import {
  type Complaint,
  createField,
  type Field,
  type Fields,
  isSecret,
  type Reading,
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

/** The typed value of each declared variable that has a text, unless that is invalid. */
type Outcomes = Map<string, { value: unknown; isDefault: boolean } | 'invalid'>

/** Resolves `layers` over the declared defaults. A reference sees the value that the app gets. */
export function resolveDeclared(
  layers: readonly EnvLayer[],
  rules: Rules,
): ResolvedEnv & { declared: DeclaredValues } {
  const { given, whereToSet = 'in .env or in the environment' } = rules
  const fields = new Map(Object.entries(rules.fields))
  for (const [name, type] of rules.checksSettings ? Object.entries(SETTING_TYPES) : [])
    fields.set(name, createField<unknown>(type, { optional: true }))
  const outcomes: Outcomes = new Map()
  const problems: Problem[] = []
  const ignoredLinks: string[] = []

  const choose: Choose = (name, candidates, evaluate) => {
    const field = fields.get(name)!
    const defaultIndex = candidates[0]?.origin.layer === 'default' ? 0 : -1
    const tryCandidate = (index: number): Evaluated => {
      const result = evaluate(index)
      if (result.value === undefined) return result
      const { origin, value: written } = candidates[index]!
      const isDefault = index === defaultIndex
      if (!isDefault && isBlank(result.value))
        return defaultIndex < 0 ? result : tryCandidate(defaultIndex)

      const isPath = field.type === 'path'
      const reading = isPath ? readPath(result.value, rules) : field.read(result.value)
      if ('value' in reading) {
        outcomes.set(name, { value: reading.value, isDefault })
        // The text "false" is truthy, so a default of false sets no variable.
        if (isDefault && reading.value === false) return { ...result, value: undefined }
        return isPath ? { ...result, value: reading.value as string } : result
      }
      if (written === given[name] && isServiceLink(name, given)) {
        ignoredLinks.push(name)
        return tryCandidate(index - 1)
      }
      const fault = invalid(name, field, reading, { value: result.value, origin })
      if (field.lenient && !field.required && !isDefault) {
        const instead = field.default || field.derive ? 'its default is used' : 'it is left unset'
        problems.push({ ...fault, severity: 'warning', message: `${fault.message}, so ${instead}` })
        return tryCandidate(defaultIndex)
      }
      problems.push(fault)
      outcomes.set(name, 'invalid')
      return result
    }
    return tryCandidate(candidates.length - 1)
  }

  const resolved = resolveLayers([defaultsOf(rules.fields), ...layers], fields, choose)
  for (const [name, field] of fields) {
    if (field.required && isBlank(resolved.values[name]))
      problems.push(missing(name, field, resolved.variables[name]?.origin, whereToSet))
  }
  const known = [...fields.keys(), ...secretFileNames(rules.fields)]
  const undeclared = undeclaredProblems(resolved, rules, known, ignoredLinks)
  const withWayOut = (found: Problem): Problem =>
    isFatal(found) ? withHint(found, fields.get(found.variable!)?.declaredIn?.wayOut) : found
  return {
    ...resolved,
    problems: [...resolved.problems, ...problems, ...undeclared].map(withWayOut),
    declared: typedValues(rules.fields, outcomes),
  }
}

/** The invalid values of our own variables, for a boot that was given no layered environment. */
export function settingProblems(env: Environment): readonly Problem[] {
  const values = recordOf(Object.keys(SETTING_TYPES).map((name) => [name, env[name]]))
  const rules = { fields: {}, checksSettings: true, prefixes: [], given: {}, cwd: '.' }
  return resolveDeclared([{ name: 'environment', values }], rules).problems
}

function typedValues(fields: Fields, outcomes: Outcomes): DeclaredValues {
  const values: [string, unknown][] = []
  const configured: string[] = []
  const defaulted: string[] = []
  for (const [name, field] of Object.entries(fields)) {
    // A default that has no text is in no layer, so it has no outcome yet.
    const outcome = outcomes.get(name) ?? (field.default && { ...field.default, isDefault: true })
    if (!outcome || outcome === 'invalid') continue
    values.push([name, outcome.value])
    if (outcome.isDefault) defaulted.push(name)
    else configured.push(name)
  }
  const summary = Object.freeze({ configured, defaulted, total: Object.keys(fields).length })
  return Object.freeze({ values: Object.freeze(Object.fromEntries(values)), summary })
}

function readPath(text: string, { given, cwd }: Rules): Reading<string> {
  const expanded = expandHome(text, given)
  if (!expanded.startsWith('~')) return { value: resolve(cwd, expanded) }
  return { complaint: 'starts with a "~" that cannot be expanded', hint: 'write the whole path' }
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

function invalid(
  name: string,
  field: Field,
  why: Complaint,
  { value, origin }: Candidate,
): Problem {
  const { detail, hint }: Partial<Complaint> = isSecret(name, field) ? {} : why
  const hasQuotes = !origin.file && /^(["']).*\1$/s.test(value)
  return problem('env-invalid', {
    message: `${describeVariable(name, origin)} ${why.complaint}${detail ? ` (${detail})` : ''}`,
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
