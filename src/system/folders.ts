import { existsSync, lstatSync, mkdirSync } from 'node:fs'
import { basename, dirname, isAbsolute, join } from 'node:path'
import { attempt } from '../report/cause.ts'
import { fingerprint } from './hash.ts'

export type Environment = Readonly<Record<string, string | undefined>>

function os(): typeof import('node:os') {
  return process.getBuiltinModule('node:os')
}

/** With no home folder the `~` stays, as in a shell. */
export function expandHome(path: string, env: Environment): string {
  if (!/^~(?:$|[/\\])/.test(path)) return path
  return inHome(env, path.slice(1)) ?? path
}

export function userConfigFolder(env: Environment): string | undefined {
  return xdgFolder(env.XDG_CONFIG_HOME) ?? inHome(env, '.config')
}

export function userCacheFolder(env: Environment): string | undefined {
  return xdgFolder(env.XDG_CACHE_HOME) ?? inHome(env, '.cache')
}

export function defaultStateRoot(env: Environment): string {
  const folder = xdgFolder(env.XDG_STATE_HOME) ?? inHome(env, '.local/state')
  // Below the null device nothing can be read, and each write fails with a warning.
  return join(folder ?? privateTempFolder() ?? os().devNull, 'cordis-boot')
}

/** Undefined in a container that runs as a user whom the system does not know. */
function inHome(env: Environment, path: string): string | undefined {
  const home = env.HOME || env.USERPROFILE || attempt(() => os().homedir())
  return home ? join(home, path) : undefined
}

/** Another user could have made this folder first, so check its owner and its mode. */
function privateTempFolder(): string | undefined {
  const user = process.geteuid?.()
  const folder = join(os().tmpdir(), `cordis-boot-${user}`)
  attempt(() => mkdirSync(folder, { mode: 0o700 }))
  const stats = attempt(() => lstatSync(folder))
  const isPrivate = stats?.isDirectory() && stats.uid === user && (stats.mode & 0o077) === 0
  return isPrivate ? folder : undefined
}

/** Each config has its own state folder. The project's name in it is for people. */
export function stateFolder(root: string, config: string): string {
  const project = basename(dirname(config)).replace(/[^\w-]/g, '_')
  return join(root, `${project.slice(0, 40)}-${fingerprint(config)}`)
}

/** The XDG specification says to ignore a relative path. */
function xdgFolder(path: string | undefined): string | undefined {
  return path && isAbsolute(path) ? path : undefined
}

/** False for what `--permission` does not grant. */
export function mayRead(path: string): boolean {
  return process.permission?.has('fs.read', path) ?? true
}

/** `folder` and those above it, up to the first that may not be read. */
export function foldersUpFrom(folder: string): string[] {
  const parent = dirname(folder)
  return parent === folder || !mayRead(parent) ? [folder] : [folder, ...foldersUpFrom(parent)]
}

/** `name` in `folder`, or in the nearest folder above it that has one. */
export function findUp(name: string, folder: string): string | undefined {
  return foldersUpFrom(folder)
    .map((parent) => join(parent, name))
    .find(exists)
}

/** Where Node would look for `path` from `folder`, nearest first. */
export function inNodeModules(path: string, folder: string): string[] {
  return foldersUpFrom(folder).map((above) => join(above, 'node_modules', path))
}

/** As `exists`, but true for a dangling link too, so that reading it reports the fault. */
export function isPresent(file: string): boolean {
  return attempt(() => lstatSync(file, { throwIfNoEntry: false })) !== undefined
}

/** Use this in place of `existsSync`, which under `--permission` throws for a path not granted. */
export function exists(file: string): boolean {
  return attempt(() => existsSync(file)) === true
}

/** The package that a specifier names, unless it is a path, a URL or a builtin. */
export function packageNameOf(specifier: unknown): string | undefined {
  return /^(?:@\w[\w.-]*\/)?\w[\w.-]*(?=\/|$)/.exec(String(specifier))?.[0]
}
