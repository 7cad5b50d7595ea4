import type { Problem } from '../../report/problem.ts'
import { isSecretName } from '../../report/secrets.ts'
import { didYouMean } from '../../report/suggest.ts'
import type { Environment } from '../../system/folders.ts'
import type { Veto } from '../evaluate.ts'
import {
  type EnvEntry,
  type EnvLayer,
  type EnvOrigin,
  originPosition,
  recordOf,
} from '../layers.ts'
import { ProblemList } from '../problem-list.ts'
import { type ResolvedEnv, resolveLayers } from '../resolve.ts'
import { foldServiceLinks } from '../service-links.ts'
import { isComputedName, NEVER_GUESSED, SETTING_FIELDS } from '../settings.ts'
import { type Field, ignoredOptions, type Reading } from './field.ts'

export type Fields = Readonly<Record<string, Field>>

export interface EnvSummary {
  /** Those that were given a good value. */
  configured: readonly string[]
  /** Those that took their default. */
  defaulted: readonly string[]
  total: number
}

export interface ParsedEnv<Values = Record<string, unknown>> {
  /** A variable with a fatal problem is left out. */
  values: Readonly<Values>
  problems: readonly Problem[]
  summary: EnvSummary
}

/**
 * Resolves `layers` over the defaults of `fields`. What refers to a rejected value sees the default
 * that replaces it.
 */
export function resolveDeclared(
  fields: Fields,
  layers: readonly EnvLayer[],
  settings: Fields = {},
  whereToSet = 'in .env or in the environment',
): ResolvedEnv {
  const known = new Map(Object.entries({ ...fields, ...settings }))
  const problems: Problem[] = []
  const veto: Veto = (name, value, stack) => {
    const field = known.get(name)
    const { origin } = stack.at(-1)!
    if (!field || origin.layer === 'default') return
    const fallback = stack.findIndex((candidate) => candidate.origin.layer === 'default')
    if (isBlank(value)) return fallback < 0 ? undefined : fallback
    const reading = field.read(value)
    if ('value' in reading) return
    const isFatal = field.required || NEVER_GUESSED.has(name)
    problems.push(invalid(name, field, reading, origin, isFatal))
    return isFatal ? undefined : fallback
  }
  const resolved = resolveLayers([defaultsOf(fields), ...layers], veto)
  for (const [name, field] of known) {
    problems.push(...ignoredOptions(name, field))
    const variable = resolved.variables[name]
    if (field.required && isBlank(variable?.value ?? ''))
      problems.push(missing(name, field, variable?.origin, whereToSet))
  }
  return { ...resolved, problems: [...resolved.problems, ...problems] }
}

/** The typed values of an environment that `resolveDeclared` gave. */
export function typedValues(
  fields: Fields,
  { variables }: ResolvedEnv,
): Omit<ParsedEnv, 'problems'> {
  const values: Record<string, unknown> = {}
  const configured: string[] = []
  const defaulted: string[] = []
  for (const [name, field] of Object.entries(fields)) {
    const variable = variables[name]
    const isDefault = variable?.origin.layer === 'default'
    const reading =
      variable && (isDefault || !isBlank(variable.value))
        ? field.read(variable.value)
        : field.default
    if (!reading || !('value' in reading)) continue
    values[name] = reading.value
    const names = isDefault || reading === field.default ? defaulted : configured
    names.push(name)
  }
  const summary = {
    configured: Object.freeze(configured),
    defaulted: Object.freeze(defaulted),
    total: Object.keys(fields).length,
  }
  return { values: Object.freeze(values), summary: Object.freeze(summary) }
}

/** The problems of `resolved`, and then its undeclared names. `given` is what no file has set. */
export function withUndeclared(
  prefixes: readonly (string | undefined)[],
  fields: Fields,
  resolved: ResolvedEnv,
  given: Environment,
): Problem[] {
  const all = [...resolved.problems, ...undeclared(prefixes, fields, resolved)]
  const others: Problem[] = []
  const names = new ProblemList()
  for (const problem of foldServiceLinks(all, given)) {
    if (problem.code === 'env-undeclared') names.add(problem)
    else others.push(problem)
  }
  return [...others, ...names.all()]
}

function undeclared(
  prefixes: readonly (string | undefined)[],
  fields: Fields,
  { variables }: ResolvedEnv,
): Problem[] {
  // The loader sets CORDIS_SHARED for the processes that it starts, and `enter` exports the other
  // three.
  const known = new Set([
    ...Object.keys(fields),
    ...secretFileNames(fields),
    ...Object.keys(SETTING_FIELDS),
    'CORDIS_SHARED',
    'CORDIS_ROOT',
    'CORDIS_URL',
    'CORDIS_ENTERED',
  ])
  const problems: Problem[] = []
  for (const name in variables) {
    if (
      !prefixes.some((prefix) => prefix && name.startsWith(prefix)) ||
      known.has(name) ||
      isComputedName(name)
    )
      continue
    const { origin } = variables[name]!
    const message = `${subject(name, origin)} is not a declared variable`
    problems.push({
      code: 'env-undeclared',
      severity: 'warning',
      message,
      hint: didYouMean(name, known),
      position: originPosition(origin),
      variable: name,
    })
  }
  return problems
}

/** `NAME_FILE` for each declared secret, unless the app has declared that name for itself. */
export function secretFileNames(fields: Fields): string[] {
  return Object.entries(fields)
    .filter(([name, field]) => isSecret(name, field) && !Object.hasOwn(fields, `${name}_FILE`))
    .map(([name]) => `${name}_FILE`)
}

export function isSecret(name: string, field: Field | undefined): boolean {
  // Its values are plain words, as in `PROXY_AUTH=basic`.
  const sample = field?.type === 'flag' || field?.type === 'enum' ? 'word' : ''
  return field?.secret || isSecretName(name, sample)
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
function isBlank(value: string): boolean {
  return value.trim() === ''
}

function invalid(
  name: string,
  field: Field,
  reading: Exclude<Reading<unknown>, { value: unknown }>,
  origin: EnvOrigin,
  isFatal: boolean,
): Problem {
  const { detail, hint } = isSecret(name, field) ? { detail: undefined, hint: undefined } : reading
  const outcome =
    field.default || field.derive ? ', so its default is used' : ', so it is left unset'
  const message = `${subject(name, origin)} ${reading.complaint}${detail ? ` (${detail})` : ''}${isFatal ? '' : outcome}`
  return {
    code: 'env-invalid',
    severity: isFatal ? 'error' : 'warning',
    message,
    hint,
    position: originPosition(origin),
    variable: name,
  }
}

function missing(
  name: string,
  { description }: Field,
  origin: EnvOrigin | undefined,
  whereToSet: string,
): Problem {
  const message = `${origin ? `${subject(name, origin)} is empty` : `${name} is not set`}, but is required${description ? ` (${description})` : ''}`
  const hint = origin ? 'give it a value' : `set it ${whereToSet}`
  return {
    code: 'env-missing',
    severity: 'error',
    message,
    hint,
    position: origin && originPosition(origin),
    variable: name,
  }
}

/** A value from a file has a position. For the others, the name says where to look. */
function subject(name: string, { layer, file }: EnvOrigin): string {
  if (file) return name
  return (
    name + ({ launch: ' in the launch environment', override: ' on the command line' }[layer] ?? '')
  )
}
