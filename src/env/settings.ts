// Our own variables. Nothing else parses a `CORDIS_*` value.

import type { Environment } from '../system/folders.ts'
import { LONGEST_TIMER_MS } from '../system/wait.ts'
import { enumType, FLAG_TYPE, textType, type ValueType } from './declarations/value-types.ts'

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

const MILLISECONDS: ValueType<number> = {
  type: 'number',
  expects: 'a number of milliseconds above 0',
  json: { type: 'number', exclusiveMinimum: 0 },
  parse: (text) => (Number(text) > 0 ? Math.min(Number(text), LONGEST_TIMER_MS) : undefined),
}

export const SETTING_TYPES = {
  CORDIS_SNAPSHOT: enumType(['record', 'replay']),
  CORDIS_SNAPSHOT_FILE: textType(),
  // It becomes part of a file name.
  CORDIS_MODE: textType(/^\w[\w.-]{0,63}$/),
  CORDIS_BOOT_TIMEOUT_MS: MILLISECONDS,
  CORDIS_STOP_TIMEOUT_MS: MILLISECONDS,
  CORDIS_LOG_FORMAT: enumType(['text', 'json']),
  CORDIS_STRICT: FLAG_TYPE,
  CORDIS_DEBUG: FLAG_TYPE,
  CORDIS_STATE_DIR: textType(),
  CORDIS_HTTP_HOST: textType(),
  CORDIS_BANNER: enumType(['auto', 'full', 'compact', 'off']),
}

type SettingName = keyof typeof SETTING_TYPES
type SettingValue<Name extends SettingName> = ReturnType<(typeof SETTING_TYPES)[Name]['parse']>

/**
 * A blank or invalid value gives the default here, and `gatherEnv` reports an invalid one.
 * `timeout` beats `env`.
 */
export function readSettings(env: Environment, timeout?: number): Settings {
  const read = <Name extends SettingName>(name: Name): SettingValue<Name> | undefined =>
    env[name]?.trim() ? (SETTING_TYPES[name].parse(env[name]) as SettingValue<Name>) : undefined
  return Object.freeze({
    snapshotMode: read('CORDIS_SNAPSHOT'),
    recordingFile: read('CORDIS_SNAPSHOT_FILE'),
    mode: read('CORDIS_MODE'),
    timeout: MILLISECONDS.parse(String(timeout)) ?? read('CORDIS_BOOT_TIMEOUT_MS') ?? 30_000,
    strict: read('CORDIS_STRICT') ?? false,
    stopTimeout: read('CORDIS_STOP_TIMEOUT_MS'),
    logFormat: read('CORDIS_LOG_FORMAT'),
    debug: read('CORDIS_DEBUG') ?? false,
    httpHost: read('CORDIS_HTTP_HOST') ?? '127.0.0.1',
    banner: read('CORDIS_BANNER') ?? 'auto',
  })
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

/** Whether we set this variable ourselves. */
export function isComputedName(name: string): boolean {
  return /^CORDIS_(?:APP_NAME$|CONFIG_DIR$|CHECKSUM(?:_|$))/.test(name)
}

/** The variable that holds a checksum, and the one that says whether it has changed. */
export function checksumVariables(name: string): [value: string, changed: string] {
  const suffix = name === 'default' ? '' : `_${name.toUpperCase().replaceAll('-', '_')}`
  return [`CORDIS_CHECKSUM${suffix}`, `CORDIS_CHECKSUM${suffix}_CHANGED`]
}
