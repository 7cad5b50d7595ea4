// Our own variables. Nothing else parses a `CORDIS_*` value.

import type { Environment } from '../system/folders.ts'
import { LONGEST_TIMER_MS } from '../system/wait.ts'
import { type Field, type Preset, presetField } from './declarations/field.ts'
import { field } from './declarations/presets.ts'

export interface Settings {
  snapshotMode: 'record' | 'replay' | undefined
  recordingFile: string | undefined
  mode: string | undefined
  /** Milliseconds for a whole boot. */
  timeout: number
  /** Every warning at the start is an error. */
  strict: boolean
  /** Milliseconds for the disposers, in place of the usual deadline. */
  stopTimeout: number | undefined
  logFormat: 'text' | 'json' | undefined
  debug: boolean
  httpHost: string
  banner: 'auto' | 'full' | 'compact' | 'off'
}

const MILLISECONDS: Preset<number> = {
  type: 'number',
  expects: 'a number of milliseconds above 0',
  json: { type: 'number', exclusiveMinimum: 0 },
  parse: (text) => (Number(text) > 0 ? Math.min(Number(text), LONGEST_TIMER_MS) : undefined),
}

/** Their defaults are not written to the environment. */
export const SETTING_FIELDS = {
  CORDIS_SNAPSHOT: field.enum(['record', 'replay'], { optional: true }),
  CORDIS_SNAPSHOT_FILE: field.text({ optional: true }),
  // It becomes part of a file name.
  CORDIS_MODE: field.text({ optional: true, pattern: /^\w[\w.-]{0,63}$/ }),
  CORDIS_BOOT_TIMEOUT_MS: presetField(MILLISECONDS, { default: 30_000 }),
  CORDIS_STOP_TIMEOUT_MS: presetField(MILLISECONDS, { optional: true }),
  CORDIS_LOG_FORMAT: field.enum(['text', 'json'], { optional: true }),
  CORDIS_STRICT: field.flag({ default: false }),
  CORDIS_DEBUG: field.flag({ default: false }),
  CORDIS_STATE_DIR: field.text({ optional: true }),
  CORDIS_HTTP_HOST: field.text({ default: '127.0.0.1' }),
  CORDIS_BANNER: field.enum(['auto', 'full', 'compact', 'off'], { default: 'auto' }),
}

/**
 * A blank or invalid value gives way to the default here; `gatherEnv` stops the start for it.
 * `timeout` beats `env`.
 */
export function readSettings(env: Environment, timeout?: number): Settings {
  return Object.freeze({
    snapshotMode: readSetting('CORDIS_SNAPSHOT', env),
    recordingFile: readSetting('CORDIS_SNAPSHOT_FILE', env),
    mode: readSetting('CORDIS_MODE', env),
    timeout: MILLISECONDS.parse(String(timeout)) ?? readSetting('CORDIS_BOOT_TIMEOUT_MS', env),
    strict: readSetting('CORDIS_STRICT', env),
    stopTimeout: readSetting('CORDIS_STOP_TIMEOUT_MS', env),
    logFormat: readSetting('CORDIS_LOG_FORMAT', env),
    debug: readSetting('CORDIS_DEBUG', env),
    httpHost: readSetting('CORDIS_HTTP_HOST', env),
    banner: readSetting('CORDIS_BANNER', env),
  })
}

type SettingName = keyof typeof SETTING_FIELDS
type SettingValue<Name extends SettingName> =
  (typeof SETTING_FIELDS)[Name] extends Field<infer T> ? T : never

export function readSetting<Name extends SettingName>(
  name: Name,
  env: Environment,
): SettingValue<Name> {
  const setting: Field = SETTING_FIELDS[name]
  const reading = env[name]?.trim() ? setting.read(env[name]) : undefined
  const { value } = (reading && 'value' in reading ? reading : setting.default) ?? {}
  return value as SettingValue<Name>
}

/**
 * No file may set these. The mode and the snapshot mode choose which files are read, and a
 * checked-out file must not open a port to the network.
 */
export const LAUNCH_ONLY: ReadonlySet<string> = new Set([
  'CORDIS_SNAPSHOT',
  'CORDIS_MODE',
  'CORDIS_HTTP_HOST',
])

export function isComputedName(name: string): boolean {
  return /^CORDIS_(?:APP_NAME$|CONFIG_DIR$|CHECKSUM(?:_|$))/.test(name)
}

/** The variable that holds a checksum, and the one that says whether it has changed. */
export function checksumVariables(name: string): [value: string, changed: string] {
  const suffix = name === 'default' ? '' : `_${name.toUpperCase().replaceAll('-', '_')}`
  return [`CORDIS_CHECKSUM${suffix}`, `CORDIS_CHECKSUM${suffix}_CHANGED`]
}
