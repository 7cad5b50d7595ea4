import { dirname } from 'node:path'
import { Group, interpolate, ModuleLoader } from '@cordisjs/plugin-loader'
import { Context, Inject, type Plugin } from 'cordis'
import type { App } from '../../app/app.ts'
import type { PreviewFacts } from '../../config/composed.ts'
import { type ConfigEntry, isExpression, isGroup, mapExpressions } from '../../config/entry.ts'
import { unboxInstances } from '../../config/instances.ts'
import { isCertain, type Outline, type OutlineEntry, readOutline } from '../../config/outline.ts'
import type { TreeSource } from '../../config/patches/layers.ts'
import { folderUrl } from '../../config/path.ts'
import { type Place, placeOf, positionOf, switchOf } from '../../config/place.ts'
import { explain, packageWarnings } from '../../diagnose/explain.ts'
import {
  expressionFailure,
  schemaFailure,
  type SchemaIssue,
  startFailure,
} from '../../diagnose/failures.ts'
import { findProblems } from '../../diagnose/index.ts'
import { literalIssues } from '../../diagnose/literals.ts'
import { importFacts, importFailureOf } from '../../diagnose/records/import-facts.ts'
import { offersOf, offersOfPlugin } from '../../diagnose/records/offers.ts'
import { type EntryRecord, NO_SERVICES } from '../../diagnose/records/record.ts'
import { disabledProviders, GIVEN_SERVICES, mayChangeOnStart } from '../../diagnose/services.ts'
import type { LoadedEnv } from '../../env/gather.ts'
import { typedEnv, UndeclaredVariable } from '../../env/typed.ts'
import { distinct, errorsFirst, type Problem } from '../../report/problem.ts'
import { stallOf, waitFor } from '../../system/wait.ts'
import { assertUsable } from '../../tree/cordis/internals.ts'
import { type Imported, importPlugin, installsOf } from '../../tree/imports/import-plugin.ts'
import { ImportQueue } from '../../tree/imports/import-queue.ts'
import { evaluateEntry } from './evaluated.ts'

export interface Preview {
  outline: Outline
  /** One for each of the outline's entries. */
  records: EntryRecord[]
  problems: Problem[]
  /** These hold after a boot too. */
  packageWarnings: Problem[]
  /** plugin-hmr needs Node's internals to reload a module. */
  canReloadCode: boolean
  /** For each of the outline's entries, what its plugin would get. */
  evaluate(isSecret: (variable: string) => boolean): PreviewFacts[]
}

/** A preview starts nothing, so of the include it needs only what it injects. */
const INCLUDE = { inject: ['loader'], apply: Group }

/** Thrown when an expression reaches for the context, which only a start can give. */
const NEEDS_A_START = Symbol('needs a start')

/** Finds what `boot` would, short of starting a plugin. It imports modules and runs `!!js`. */
export async function previewBoot(
  { resolveFrom, builtins, ...source }: TreeSource & Pick<App, 'resolveFrom' | 'builtins'>,
  timeout: number,
  env?: LoadedEnv,
): Promise<Preview> {
  const scopeFor = contextFreeScopes(typedEnv(env))
  const scope = scopeFor([])
  const outline = readOutline(source, (value) => tryEvaluate(scope, value).value)
  const sources = {
    builtins: Object.assign(Object.create(null), { include: INCLUDE, group: Group }, builtins),
    installs: installsOf(resolveFrom),
    queue: new ImportQueue(),
  }
  const imports = new Map<OutlineEntry, Imported>()
  const importing = outline.entries.filter(isImportable).map(async (entry) => {
    const { options, file } = entry
    imports.set(
      entry,
      await importPlugin(options.name, folderUrl(dirname(file)), sources, placeOf(options)),
    )
  })
  const end = await waitFor(Promise.all(importing), timeout)

  const ids = new Map(outline.entries.map((entry, index) => [entry, String(index)]))
  const records = outline.entries.map((entry): EntryRecord => {
    const place = placeOf(entry.options)!
    const imported = imports.get(entry)
    let offers: string[] | undefined
    const isImporting = isImportable(entry) && !imported
    return {
      id: ids.get(entry)!,
      parent: ids.get(entry.parent!),
      options: entry.options,
      specifier: String(entry.options.name),
      get position() {
        return positionOf(place)
      },
      get offers() {
        const ofPlugin = imported?.plugin ? offersOfPlugin(imported.plugin) : []
        return (offers ??= [...ofPlugin, ...offersOf(entry.options, dirname(entry.file), sources)])
      },
      folder: dirname(entry.file),
      disabledAt: disabledAt(entry),
      patched: place.patched,
      optional: entry.optional || !isCertain(entry.parent),
      state: entry.enabled === false ? 'disabled' : isImporting ? 'importing' : 'unknown',
      ...NO_SERVICES,
      ...importFacts(imported),
      ...(imported
        ? examinePlugin(entry.options, imported, scopeFor)
        : examineDisabled(entry, scope)),
    }
  })
  const setting = { source, installs: sources.installs, entries: records }
  const warnings = packageWarnings(setting)
  const found = [...outline.problems, ...findProblems(records, stallOf(end, timeout))]
  const problems = [
    ...explain(errorsFirst(distinct(found)), setting),
    ...disabledProviders(records),
  ]
  const evaluate: Preview['evaluate'] = (isSecret) =>
    outline.entries.map((entry, index) =>
      evaluateEntry(
        entry.options,
        imports.get(entry)?.plugin,
        (one) => tryEvaluate(scopeFor(records[index]!.injects), one).value,
        isSecret,
      ),
    )
  const canReloadCode = ModuleLoader.fromInternal() !== undefined
  return { outline, records, problems, packageWarnings: warnings, canReloadCode, evaluate }
}

function disabledAt(entry: OutlineEntry | undefined): Place | undefined {
  if (!entry?.options.disabled) return entry && disabledAt(entry.parent)
  return switchOf(placeOf(entry.options)!)
}

function isImportable({ enabled, options }: OutlineEntry): boolean {
  return enabled === true && typeof options.name === 'string' && options.name.trim() !== ''
}

function examineDisabled(
  { options, parent, enabled }: OutlineEntry,
  scope: object,
): Partial<EntryRecord> {
  if (parent?.enabled === false || !isExpression(options.disabled)) return {}
  const { value, error, isKnown } = tryEvaluate(scope, options.disabled)
  if (error && enabled === undefined)
    return {
      state: 'failed',
      failure: {
        ...expressionFailure('disabled', error),
        needsHost: error instanceof UndeclaredVariable,
      },
    }
  return { disabledBy: isKnown && value }
}

function examinePlugin(
  options: ConfigEntry,
  imported: Imported,
  scopeFor: (injects: readonly string[]) => object,
): Partial<EntryRecord> {
  const { plugin } = imported
  if (!plugin) return { state: 'failed', failure: importFailureOf(imported) }
  const given = { config: options.config, schema: plugin.Config }
  let injects: string[] = []
  try {
    injects = Object.keys(Inject.resolve(options.inject, Inject.resolve(plugin.inject)))
    return {
      injects,
      given,
      ...(!isGroup(options) && checkConfig(options.config, plugin, injects, scopeFor(injects))),
    }
  } catch (error) {
    return { injects, given, state: 'failed', failure: startFailure(error) }
  }
}

function checkConfig(
  written: unknown,
  plugin: Plugin,
  injects: readonly string[],
  scope: object,
): Partial<EntryRecord> {
  const standard = plugin.Config?.['~standard']
  const issuesOf = (config: unknown): readonly SchemaIssue[] => {
    const result = standard?.validate(config)
    return (result && 'issues' in result && result.issues) || []
  }
  const { value, error, isKnown } = tryEvaluate(scope, written)
  const issues = isKnown ? issuesOf(value) : []
  const failure = error
    ? expressionFailure('config', error)
    : issues.length > 0
      ? schemaFailure(issues)
      : undefined
  if (isKnown && !failure) return {}
  const given = { config: value, schema: plugin.Config }
  // No start declares a variable, though another bin may have declarations of its own.
  if (error instanceof UndeclaredVariable)
    return { given, state: 'failed', failure: { ...failure!, needsHost: true } }
  if (failure && !mayChangeOnStart(injects, written)) return { given, state: 'failed', failure }

  const evaluated = isKnown ? value : mapExpressions(written, () => undefined)
  const certain = literalIssues({ vendor: String(standard?.vendor), issuesOf }, written, evaluated)
  if (certain.length === 0) return { given, configFailure: failure }
  return { given, state: 'failed', failure: schemaFailure(certain) }
}

function tryEvaluate(
  scope: object,
  value: unknown,
): { value?: unknown; isKnown?: true; error?: unknown } {
  try {
    return { value: unboxInstances(interpolate(scope, value)), isKnown: true }
  } catch (error) {
    return { value, error: error === NEEDS_A_START ? undefined : error }
  }
}

/** The loader runs an expression inside `with (ctx)`. A service called `env` keeps its name. */
function contextFreeScopes(env: object): (injects: readonly string[]) => object {
  const ctx = new Context()
  assertUsable(ctx)
  const names: PropertyKey[] = ['ctx', 'env', ...GIVEN_SERVICES]
  return (injects) =>
    new Proxy(
      {},
      {
        has: (_, name) => name in ctx || names.includes(name),
        get(_, name) {
          if (name === 'env' && !injects.includes(name)) return env
          if (name !== Symbol.unscopables) throw NEEDS_A_START
        },
      },
    )
}
