import { dirname, join, sep } from 'node:path'
import { pathToFileURL } from 'node:url'
import { Group, interpolate } from '@cordisjs/plugin-loader'
import { Context, Inject, type Plugin } from 'cordis'
import { isGroup, placeOf } from '../config/entry.ts'
import { isCertain, type Outline, type OutlineEntry, readOutline } from '../config/outline.ts'
import { positionOf } from '../config/place.ts'
import { isExpression } from '../config/values.ts'
import { isFatal, type Problem } from '../report/problem.ts'
import { expressionFailure, type Failure, schemaFailure, startFailure } from './failure.ts'
import { type Imported, importPlugin, installsOf } from './import-plugin.ts'
import type { EntryRecord } from './records.ts'
import { distinct, findProblems } from './rules.ts'
import { GIVEN_SERVICES } from './services.ts'
import { stallOf } from './settle.ts'
import { slipsOf } from './slips.ts'
import { waitFor } from './wait.ts'

export interface Preview {
  outline: Outline
  /** One for each of the outline's entries. Only one whose plugin was imported has `promises`. */
  records: EntryRecord[]
  problems: Problem[]
}

/** A preview starts nothing, so of the include it needs only what it injects. */
const INCLUDE = { inject: ['loader'], apply: Group }

/** Thrown when an expression reaches for the context, which only a start can give. */
const NEEDS_A_START = Symbol('needs a start')

/** Finds what `boot` would, short of starting a plugin. It imports modules and runs `!!js`, against `process.env`. */
export async function previewBoot(configFile: string, timeout: number): Promise<Preview> {
  const scope = contextFreeScope()
  const outline = readOutline(configFile, (value) => tryEvaluate(scope, value).value)
  const sources = { builtins: { include: INCLUDE, group: Group }, installs: installsOf() }
  const imports = new Map<OutlineEntry, Imported | undefined>()
  const end = await waitFor(Promise.all(outline.entries.filter(isImportable).map(async (entry) => {
    imports.set(entry, undefined)
    imports.set(entry, await importPlugin(entry.options.name, pathToFileURL(join(dirname(entry.file), sep)).href, sources))
  })), timeout)

  const ids = new Map(outline.entries.map((entry, index) => [entry, String(index)]))
  const records = outline.entries.map((entry): EntryRecord => ({
    id: ids.get(entry)!,
    parent: ids.get(entry.parent!),
    specifier: String(entry.options.name),
    get position() {
      return positionOf(placeOf(entry.options)!)
    },
    patched: placeOf(entry.options)!.patched,
    optional: entry.optional || !isCertain(entry.parent),
    state: entry.enabled === false ? 'disabled' : imports.has(entry) && !imports.get(entry) ? 'importing' : 'unknown',
    injects: [],
    awaits: [],
    provides: [],
    children: [],
    ...examine(entry, imports.get(entry), scope),
  }))
  const problems = distinct([...outline.problems, ...findProblems(records, stallOf(end, timeout))])
  return { outline, records, problems: [...problems.filter(isFatal), ...problems.filter((problem) => !isFatal(problem))] }
}

function isImportable({ enabled, options }: OutlineEntry): boolean {
  return enabled === true && typeof options.name === 'string' && options.name.trim() !== ''
}

function examine(entry: OutlineEntry, imported: Imported | undefined, scope: object): Partial<EntryRecord> {
  const { options } = entry
  const warnings = entry.parent?.enabled === false ? [] : slipsOf(options, imported, (expression) => interpolate(scope, expression))
  if (!imported) {
    const { error } = entry.enabled === undefined ? tryEvaluate(scope, options.disabled) : {}
    return error ? { state: 'failed', failure: expressionFailure('disabled', error) } : { warnings }
  }
  if ('failure' in imported) return { ...imported, warnings, state: 'failed' }
  const plugin = imported.plugin as Plugin
  const facts = { url: imported.url, warnings, injects: [] as string[], promises: [plugin.provide ?? []].flat() }
  try {
    facts.injects = Object.keys(Inject.resolve(options.inject, Inject.resolve(plugin.inject)))
    const failure = isGroup(options) ? undefined : configFailure(options.config, plugin, scope)
    if (!failure) return facts
    // An expression is run once the injects are there. By then a name may be a service, or a provider may have set what it reads.
    const mayChange = facts.injects.some((name) => !GIVEN_SERVICES.includes(name)) && holdsExpression(options.config)
    if (!mayChange) return { ...facts, state: 'failed', failure }
    const hint = 'that stops the start, unless a plugin that it waits for changes the result'
    return failure.cause instanceof ReferenceError ? facts : { ...facts, warnings: [...warnings, { ...failure, hint }] }
  } catch (error) {
    return { ...facts, state: 'failed', failure: startFailure(error, options.config) }
  }
}

function configFailure(config: unknown, plugin: Plugin, scope: object): Failure | undefined {
  const { value, error, isKnown } = tryEvaluate(scope, config)
  if (error) return expressionFailure('config', error)
  const result = isKnown ? plugin.Config?.['~standard'].validate(value) : undefined
  return result && 'issues' in result && result.issues ? schemaFailure(result.issues, value) : undefined
}

function holdsExpression(value: unknown): boolean {
  return isExpression(value) || (typeof value === 'object' && value !== null && Object.values(value).some(holdsExpression))
}

function tryEvaluate(scope: object, value: unknown): { value?: unknown; isKnown?: true; error?: unknown } {
  try {
    return { value: interpolate(scope, value), isKnown: true }
  } catch (error) {
    return { value, error: error === NEEDS_A_START ? undefined : error }
  }
}

/** The loader runs an expression inside `with (ctx)`. */
function contextFreeScope(): object {
  const ctx = new Context()
  return new Proxy({}, {
    has: (_, name) => name in ctx || name === 'ctx' || GIVEN_SERVICES.includes(name as string),
    get(_, name) {
      if (name !== Symbol.unscopables) throw NEEDS_A_START
    },
  })
}
