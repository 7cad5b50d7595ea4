import { realpathSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join, parse, resolve, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { isPresent } from '../files/folders.ts'
import { attempt } from '../problems/cause.ts'

/**
 * The config's absolute path. In mode `replay`, `cordis.yml` gives way to the `cordis.snapshot.yml`
 * beside it.
 */
export function resolveConfigPath(
  path: string,
  snapshotMode: string | undefined,
  cwd: string = process.cwd(),
): string {
  const absolute = resolve(cwd, path)
  return snapshotMode === 'replay'
    ? absolute.replace(/cordis\.ya?ml$/, 'cordis.snapshot.yml')
    : absolute
}

/** The bins' stricter rule: in replay, every config gives way to its replay config. */
export function launchConfigPath(path: string, snapshotMode: string | undefined): string {
  const absolute = resolveConfigPath(path, snapshotMode)
  if (snapshotMode !== 'replay' || isReplayConfig(absolute)) return absolute
  return absolute.endsWith('.json')
    ? absolute.replace(/json$/, 'snapshot.json')
    : `${absolute.replace(/\.ya?ml$/, '')}.snapshot.yml`
}

export function isReplayConfig(file: string): boolean {
  return /\.snapshot\.(?:ya?ml|json)$/.test(file)
}

/** `path` may be a file URL. */
export function absolutePath(path: string | URL): string {
  return String(path).startsWith('file:') ? fileURLToPath(path) : resolve(String(path))
}

/** A file URL, a path from one of `folders`, or a file in a package. Else it lies in the first. */
export function findFile(path: string, folders: readonly string[]): string {
  const asPaths = folders.map(
    (folder) => attempt(() => fileURLToPath(path)) ?? resolve(folder, path),
  )
  const inPackage = (): string | undefined =>
    /^[@\w].*\.(?:ya?ml|json)$/.test(path)
      ? folders.map((folder) => packageFile(path, resolve(folder))).find(Boolean)
      : undefined
  return asPaths.find(isPresent) ?? inPackage() ?? asPaths[0]!
}

/** A package need not list such a file in its `exports`. */
function packageFile(path: string, folder: string): string | undefined {
  const real = attempt(() => realpathSync(folder)) ?? folder
  const { resolve: find } = createRequire(join(real, 'cordis.yml'))
  return (
    attempt(() => find(path)) ??
    find
      .paths(path)!
      .map((root) => join(root, path))
      .find(isPresent)
  )
}

export function folderUrl(folder: string): string {
  return pathToFileURL(join(folder, sep)).href
}

export function modePatchOf(config: string, mode: string): string {
  const stem = join(dirname(config), `${parse(config).name}.${mode}.patch`)
  return [`${stem}.yml`, `${stem}.yaml`].find(isPresent) ?? `${stem}.yml`
}
