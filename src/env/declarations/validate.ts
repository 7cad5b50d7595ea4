// Resolves layers under declarations: which value each declared variable takes, and its type.

import { resolve } from 'node:path'
import { isFatal, problem, type Problem, withHint } from '../../report/problem.ts'
import { type Environment, expandHome } from '../../system/folders.ts'
import {
  describeVariable,
  type EnvEntry,
  type EnvLayer,
  invalidValue,
  originPosition,
  recordOf,
  type ResolvedEnv,
} from '../layers/layers.ts'
import { type Candidate, type Choose, type Evaluated, resolveLayers } from '../layers/resolve.ts'
import { isServiceLink } from '../layers/undeclared.ts'
import { isSecret } from '../loaded.ts'
import { SETTING_NAMES } from '../settings.ts'
import type { DeclaredValues, Fields, Reading } from './field.ts'

export interface Rules {
  fields: Fields
  /** The variables from the shell and the command line, for the home folder and service links. */
  given: Environment
  /** Where a relative path starts. */
  cwd: string
  /** For a required variable that is not set. It follows "set it". */
  whereToSet?: string
}

/** Resolves `layers` over the declared defaults. A reference sees the value that the app gets. */
export function resolveDeclared(
  layers: readonly EnvLayer[],
  rules: Rules,
): ResolvedEnv & { declared: DeclaredValues } {
  const { given, whereToSet = 'in .env or in the environment' } = rules
  const fields = new Map(Object.entries(rules.fields))
  const problems: Problem[] = []
  /** The typed value of each variable that has a valid one. */
  const typed = new Map<string, { value: unknown; isDefault: boolean } | undefined>()
  const defaults = recordOf<string | EnvEntry | undefined>([])
  for (const [name, { derive, default: fixed }] of fields) {
    defaults[name] = derive ? { value: '(derived)', derive } : fixed?.text
    typed.set(name, fixed && { value: fixed.value, isDefault: true })
  }

  const choose: Choose = (candidates, evaluate) => {
    const { name } = candidates[0]!
    const field = fields.get(name)
    const ofDefault = candidates.find(({ origin }) => origin.layer === 'default')
    const take = (source?: Candidate): Evaluated => {
      const result = evaluate(source)
      if (!field || !source || result.value === undefined) return result
      const isDefault = source === ofDefault
      if (!isDefault && isBlank(result.value)) return ofDefault ? take(ofDefault) : result

      const isPath = field.type === 'path'
      const reading = isPath ? readPath(result.value, rules) : field.read(result.value)
      if ('value' in reading) {
        typed.set(name, { value: reading.value, isDefault })
        // The text "false" is truthy, so a default of false sets no variable.
        if (isDefault && reading.value === false) return { source }
        return isPath ? { source, value: reading.value as string } : result
      }
      if (source.value === given[name] && isServiceLink(name, given))
        return take(candidates[candidates.indexOf(source) + 1])
      const why = isSecret(name, field) ? { complaint: reading.complaint } : reading
      const fault = invalidValue(name, result.value, source.origin, why)
      if (field.lenient && !field.required && !isDefault) {
        const instead = field.default || field.derive ? 'its default is used' : 'it is left unset'
        problems.push({ ...fault, severity: 'warning', message: `${fault.message}, so ${instead}` })
        return take(ofDefault)
      }
      problems.push(fault)
      typed.delete(name)
      return result
    }
    return take(candidates[0])
  }

  const names = [...fields.keys(), ...SETTING_NAMES]
  const resolved = resolveLayers([{ name: 'default', values: defaults }, ...layers], names, choose)
  for (const [name, { required, description }] of fields) {
    if (!required || !isBlank(resolved.values[name])) continue
    const origin = resolved.variables[name]?.origin
    const state = origin ? `${describeVariable(name, origin)} is empty` : `${name} is not set`
    const message = `${state}, but is required${description ? ` (${description})` : ''}`
    const hint = origin ? 'give it a value' : `set it ${whereToSet}`
    const position = origin && originPosition(origin)
    problems.push(problem('env-missing', { message, hint, position, variable: name }))
  }

  const valid = [...typed].flatMap(([name, outcome]) => (outcome ? { name, ...outcome } : []))
  const values = Object.freeze(Object.fromEntries(valid.map(({ name, value }) => [name, value])))
  const summary = Object.freeze({
    configured: valid.filter(({ isDefault }) => !isDefault).map(({ name }) => name),
    defaulted: valid.filter(({ isDefault }) => isDefault).map(({ name }) => name),
    total: fields.size,
  })
  const withWayOut = (found: Problem): Problem =>
    isFatal(found) ? withHint(found, fields.get(found.variable!)?.declaredIn?.wayOut) : found
  return {
    ...resolved,
    problems: [...resolved.problems, ...problems].map(withWayOut),
    declared: Object.freeze({ values, summary }),
  }
}

function readPath(text: string, { given, cwd }: Rules): Reading<string> {
  const expanded = expandHome(text, given)
  if (!expanded.startsWith('~')) return { value: resolve(cwd, expanded) }
  return { complaint: 'starts with a "~" that cannot be expanded', hint: 'write the whole path' }
}

/** A blank value counts as not given, since a copied `.env.example` leaves `NAME=`. */
function isBlank(value = ''): boolean {
  return value.trim() === ''
}
