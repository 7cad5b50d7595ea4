import { dirname } from 'node:path'
import type { Problem } from '../problems/problem.ts'
import { type ConfigDocument, readDocument } from './document.ts'
import { type ConfigEntry, INCLUDE_NAMES, isExpression, isMap, membersOf } from './entry.ts'
import {
  type IncludeConfig,
  includedFile,
  includeEntries,
  type Inclusion,
  tooManyEntries,
} from './include.ts'
import { CONFIG_LIMITS } from './limits.ts'
import { placeOf } from './place.ts'

export interface OutlineEntry {
  options: ConfigEntry
  /** The file that it is mounted from, whose folder its specifier resolves from. */
  file: string
  /** The group or include that holds it. */
  parent?: OutlineEntry
  /** Undefined where a `!!js` expression decides, on it or above it. */
  enabled: boolean | undefined
  /** It, or something above it, is marked optional. */
  optional: boolean
}

/** A config and its includes, as far as they can be known without running any code. */
export interface Outline {
  /** Parents come before their children. */
  entries: OutlineEntry[]
  /** Every file that was looked for, found or not. */
  documents: Map<string, ConfigDocument>
  /**
   * An error is certain to stop a boot. A warning is in a file that is optional, or that may never
   * be mounted.
   */
  problems: Problem[]
}

/** `evaluate` may fill in the `!!js` expressions of a value. By default none is run. */
export function readOutline(
  configFile: string,
  evaluate = (value: unknown): unknown => value,
): Outline {
  const outline: Outline = { entries: [], documents: new Map(), problems: [] }
  const isFull = (): boolean => outline.entries.length > CONFIG_LIMITS.entries

  function read(file: string): ConfigDocument {
    if (!outline.documents.has(file)) outline.documents.set(file, readDocument(file))
    return outline.documents.get(file)!
  }

  function addFile(inclusion: Inclusion, parent?: OutlineEntry): void {
    const { entries, problems } = includeEntries(inclusion, read)
    const severity = isCertain(parent) ? 'error' : 'warning'
    for (const problem of problems.slice(0, CONFIG_LIMITS.entries - outline.problems.length))
      outline.problems.push({ ...problem, severity })
    for (const options of entries) addEntry(options, inclusion, parent)
  }

  function addEntry(options: ConfigEntry, from: Inclusion, parent?: OutlineEntry): void {
    if (isFull()) return
    const enabled = parent?.enabled !== false && isEnabled(evaluate(options.disabled), parent)
    const entry = {
      options,
      file: from.file,
      parent,
      enabled,
      optional: Boolean(options.optional || parent?.optional),
    }
    outline.entries.push(entry)
    if (isFull()) outline.problems.push(tooManyEntries(configFile))
    for (const member of membersOf(options)) addEntry(member, from, entry)
    const config =
      INCLUDE_NAMES.includes(options.name) && enabled !== false
        ? evaluate(options.config)
        : undefined
    if (!isLiteralInclude(config)) return
    const { path, patches, initial } = config
    const file = includedFile(path, dirname(from.file))
    addFile(
      {
        file,
        patches,
        initial,
        written: options.config,
        through: [...from.through, from.file],
        place: placeOf(options),
      },
      entry,
    )
  }

  addFile({ file: configFile, through: [] })
  return outline
}

function isEnabled(disabled: unknown, parent?: OutlineEntry): boolean | undefined {
  if (isExpression(disabled)) return undefined
  return !disabled && (parent ? parent.enabled : true)
}

/** An include that waits for a service may name a file which that service has yet to write. */
export function isCertain(entry: OutlineEntry | undefined): boolean {
  return (
    !entry ||
    (entry.enabled === true && !entry.optional && !entry.options.inject && isCertain(entry.parent))
  )
}

/**
 * The loader evaluates an include's config, so an expression there can change which entries exist.
 */
function isLiteralInclude(config: unknown): config is IncludeConfig {
  if (!isMap(config) || typeof config.path !== 'string') return false
  const decidesShape = (patch: unknown): boolean =>
    isMap(patch) && [patch, patch.id, patch.name, patch.insert].some(isExpression)
  return ![config.patches].flat().some(decidesShape)
}
