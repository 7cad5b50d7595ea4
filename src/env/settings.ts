// Our own variables. Nothing else parses a `CORDIS_*` value.

import type { Problem } from '../report/problem.ts'
import { didYouMean } from '../report/suggest.ts'
import type { Environment } from '../system/folders.ts'
import { LONGEST_TIMER_MS } from '../system/wait.ts'
import { invalidValue, type ResolvedEnv } from './layers/layers.ts'

/** A kind of value. The fields that an app declares use these too. */
export interface ValueType<T> {
  /** What a good value is. It follows "must be". */
  expects: string
  /** Gives undefined for bad text. */
  parse(text: string): T | undefined
  hint?(text: string): string | undefined
}

export const FLAG_TYPE: ValueType<boolean> = {
  expects: 'true or false (or 1/0, yes/no, on/off)',
  parse(text) {
    if (/^(?:1|true|yes|on)$/i.test(text.trim())) return true
    if (/^(?:0|false|no|off)$/i.test(text.trim())) return false
  },
}

const MILLISECONDS: ValueType<number> = {
  expects: 'a number of milliseconds above 0',
  parse: (text) => (Number(text) > 0 ? Math.min(Number(text), LONGEST_TIMER_MS) : undefined),
}

export function textType(pattern?: RegExp): ValueType<string> {
  return {
    expects: pattern ? `text that matches ${pattern}` : 'text',
    // `test` would keep state for a pattern with the `g` flag.
    parse: (text) => (!pattern || text.search(pattern) >= 0 ? text : undefined),
  }
}

export function enumType<const C extends string>(choices: readonly C[]): ValueType<C> {
  return {
    expects: `one of ${choices.join(', ')}`,
    parse: (text) => choices.find((choice) => choice === text),
    hint: (text) => didYouMean(text, choices),
  }
}

function setting<T, const Default = undefined>(
  name: string,
  type: ValueType<T>,
  fallback?: Default,
): { name: string; type: ValueType<T>; fallback: T | Default } {
  return { name, type, fallback: fallback as Default }
}

const SETTINGS = {
  snapshotMode: setting('CORDIS_SNAPSHOT', enumType(['record', 'replay'])),
  recordingFile: setting('CORDIS_SNAPSHOT_FILE', textType()),
  // It becomes part of a file name.
  mode: setting('CORDIS_MODE', textType(/^\w[\w.-]{0,63}$/)),
  /** For a whole boot. */
  timeout: setting('CORDIS_BOOT_TIMEOUT_MS', MILLISECONDS, 30_000),
  /** For the disposers, in place of the usual deadline. */
  stopTimeout: setting('CORDIS_STOP_TIMEOUT_MS', MILLISECONDS),
  logFormat: setting('CORDIS_LOG_FORMAT', enumType(['text', 'json'])),
  /** Every warning at the start is an error. */
  strict: setting('CORDIS_STRICT', FLAG_TYPE, false),
  debug: setting('CORDIS_DEBUG', FLAG_TYPE, false),
  stateRoot: setting('CORDIS_STATE_DIR', textType()),
  httpHost: setting('CORDIS_HTTP_HOST', textType(), '127.0.0.1'),
  banner: setting('CORDIS_BANNER', enumType(['auto', 'full', 'compact', 'off']), 'auto'),
}

export type Settings = { [Key in keyof typeof SETTINGS]: (typeof SETTINGS)[Key]['fallback'] }

export const SETTING_NAMES = Object.values(SETTINGS).map(({ name }) => name)

/** A blank or invalid value gives the default. `timeout` beats `env`. */
export function readSettings(env: Environment, timeout?: number): Settings {
  const entries = Object.entries(SETTINGS).map(([key, { name, type, fallback }]) => {
    const given = env[name]?.trim() ? type.parse(env[name]) : undefined
    return [key, given ?? fallback]
  })
  const settings = Object.fromEntries(entries) as Settings
  settings.timeout = MILLISECONDS.parse(String(timeout)) ?? settings.timeout
  return Object.freeze(settings)
}

/** One for each invalid value. `variables` say where the values were set, if that is known. */
export function settingProblems(env: Environment, variables?: ResolvedEnv['variables']): Problem[] {
  return Object.values(SETTINGS).flatMap(({ name, type }) => {
    const value = env[name]
    if (!value?.trim() || type.parse(value) !== undefined) return []
    const why = { complaint: `must be ${type.expects}`, hint: type.hint?.(value) }
    return invalidValue(name, value, variables?.[name]?.origin ?? { layer: 'environment' }, why)
  })
}

/** Whether we set this variable ourselves. */
export function isComputedName(name: string): boolean {
  return /^CORDIS_(?:APP_NAME$|CONFIG_DIR$|CHECKSUM(?:_|$))/.test(name)
}

/** The variable that holds a checksum, and the one that says whether it has changed. */
export function checksumVariables(name: string): [value: string, changed: string] {
  const suffix = name === 'default' ? '' : `_${name.toUpperCase().replaceAll('-', '_')}`
  return [`CORDIS_CHECKSUM${suffix}`, `CORDIS_CHECKSUM${suffix}_CHANGED`]
}
