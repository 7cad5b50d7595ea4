import { field } from './field.ts'

export interface Settings {
  CORDIS_SNAPSHOT: 'record' | 'replay' | undefined
  CORDIS_SNAPSHOT_FILE: string | undefined
  CORDIS_MODE: string | undefined
  CORDIS_BOOT_TIMEOUT_MS: number
  CORDIS_DEBUG: boolean
  CORDIS_STATE_DIR: string | undefined
  CORDIS_HTTP_HOST: string
  CORDIS_BANNER: 'auto' | 'full' | 'compact' | 'off'
}

/** Our own variables. Their defaults are not written to the environment. */
export const SETTINGS = {
  CORDIS_SNAPSHOT: field.enum(['record', 'replay'], { optional: true, description: 'Record a session, or replay one' }),
  CORDIS_SNAPSHOT_FILE: field.text({ optional: true, description: 'The file that holds the recording' }),
  // It becomes part of a file name.
  CORDIS_MODE: field.text({ optional: true, pattern: /^\w[\w.-]{0,63}$/, description: 'Adds .env.<mode> and .env.<mode>.local' }),
  CORDIS_BOOT_TIMEOUT_MS: field.integer({ min: 1, max: 2 ** 31 - 1, default: 30_000, description: 'How long a boot may take' }),
  CORDIS_DEBUG: field.flag({ default: false, description: 'Add stacks to problems' }),
  CORDIS_STATE_DIR: field.text({ optional: true, description: 'Holds one state folder for each config' }),
  CORDIS_HTTP_HOST: field.text({ default: '127.0.0.1', description: 'The address that the HTTP server binds' }),
  CORDIS_BANNER: field.enum(['auto', 'full', 'compact', 'off'], { default: 'auto', description: 'The banner that "enter" shows' }),
} satisfies Record<keyof Settings, unknown>

/** Falling back would run live in place of a replay, or with another profile's settings. */
export const NEVER_GUESSED: ReadonlySet<string> = new Set(['CORDIS_SNAPSHOT', 'CORDIS_MODE'])

/** Two of them choose which files are read, and a checked-out file must not open a port to the network. */
export const LAUNCH_ONLY: ReadonlySet<string> = new Set([...NEVER_GUESSED, 'CORDIS_HTTP_HOST'])

export function isComputedName(name: string): boolean {
  return /^CORDIS_(?:APP_NAME$|CONFIG_DIR$|CHECKSUM(?:_|$))/.test(name)
}

export function checksumVariable(name: string): string {
  return name === 'default' ? 'CORDIS_CHECKSUM' : `CORDIS_CHECKSUM_${name.toUpperCase().replaceAll('-', '_')}`
}
