import { existsSync, lstatSync } from 'node:fs'
import { basename, dirname, isAbsolute, join } from 'node:path'
import { attempt } from '../problems/cause.ts'

export type Environment = Readonly<Record<string, string | undefined>>

export function homeFolder(env: Environment): string {
  const os = (): typeof import('node:os') => process.getBuiltinModule('node:os')
  try {
    return env.HOME || env.USERPROFILE || os().homedir()
  } catch {
    // A container may run as a user that the system has no record of.
    return os().tmpdir()
  }
}

export function expandHome(path: string, env: Environment): string {
  return /^~(?:$|[/\\])/.test(path) ? join(homeFolder(env), path.slice(1)) : path
}

export function userConfigFolder(env: Environment): string {
  return xdgFolder(env.XDG_CONFIG_HOME) ?? join(homeFolder(env), '.config')
}

export function defaultStateRoot(env: Environment): string {
  return join(
    xdgFolder(env.XDG_STATE_HOME) ?? join(homeFolder(env), '.local', 'state'),
    'cordis-boot',
  )
}

/** Each config has its own, named so that a person can tell whose it is. */
export function stateFolder(root: string, config: string): string {
  return join(
    root,
    `${basename(dirname(config))
      .replace(/[^\w-]/g, '_')
      .slice(0, 40)}-${fingerprint(config)}`,
  )
}

/** The XDG specification says to ignore a relative path. */
function xdgFolder(path: string | undefined): string | undefined {
  return path && isAbsolute(path) ? path : undefined
}

/** 64-bit FNV-1a, because loading node:crypto would slow every start. */
export function fingerprint(text: string): string {
  let hash = 0xcbf29ce484222325n
  for (const byte of Buffer.from(text))
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n)
  return hash.toString(16).padStart(16, '0')
}

/** `name` in `folder`, or in the nearest folder above it that has one. */
export function findUp(name: string, folder: string): string | undefined {
  if (existsSync(join(folder, name))) return join(folder, name)
  return dirname(folder) === folder ? undefined : findUp(name, dirname(folder))
}

/**
 * A dangling link counts, so that it is reported. A folder that cannot be entered holds nothing.
 */
export function isPresent(file: string): boolean {
  return attempt(() => lstatSync(file, { throwIfNoEntry: false })) !== undefined
}
