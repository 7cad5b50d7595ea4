import { realpathSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, isAbsolute, join, parse, relative, resolve, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { attempt } from '../report/cause.ts'
import { inNodeModules, isPresent } from '../system/folders.ts'

export function isReplayConfig(file: string): boolean {
  return /\.snapshot\.(?:ya?ml|json)$/.test(file)
}

/** `path` may be a file URL. */
export function absolutePath(path: string | URL): string {
  return String(path).startsWith('file:') ? fileURLToPath(path) : resolve(String(path))
}

/** `path` is a file URL, a path from one of `folders`, or a file in a package. It need not exist. */
export function findFile(path: string, folders: readonly string[]): string {
  const fromUrl = path.startsWith('file:') && attempt(() => fileURLToPath(path))
  if (fromUrl) return fromUrl
  const files = folders.map((folder) => resolve(folder, path))
  return files.find(isPresent) ?? findInPackage(path, folders) ?? files[0]!
}

function findInPackage(path: string, folders: readonly string[]): string | undefined {
  if (!/^[@\w].*\.(?:ya?ml|json)$/.test(path)) return
  for (const folder of folders) {
    const real = attempt(() => realpathSync(folder)) ?? resolve(folder)
    const exported = attempt(() => createRequire(join(real, sep)).resolve(path))
    // A package need not list the file in its `exports`.
    const file = exported ?? inNodeModules(path, real).find(isPresent)
    if (file) return file
  }
}

export function folderUrl(folder: string): string {
  return pathToFileURL(join(folder, sep)).href
}

/** The file with each extension that a config may have, in place of its own. */
export function withEachExtension(file: string): string[] {
  const { dir, name } = parse(file)
  return ['yml', 'yaml', 'json'].map((extension) => join(dir, `${name}.${extension}`))
}

/** The mode's patch file: the one that exists, or else the one with `.yml`. */
export function modePatchOf(config: string, mode: string): string {
  const usual = join(dirname(config), `${parse(config).name}.${mode}.patch.yml`)
  return withEachExtension(usual).find(isPresent) ?? usual
}

/** A specifier that names `file` from `folder`. It is absolute where that is easier to read. */
export function pathFrom(folder: string, file: string): string {
  const path = relative(folder, file).replaceAll(sep, '/')
  if (path.startsWith('../../')) return file
  return path.startsWith('../') || isAbsolute(path) ? path : `./${path}`
}
