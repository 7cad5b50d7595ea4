import { realpathSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, isAbsolute, join, parse, relative, resolve, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { attempt } from '../report/cause.ts'
import { exists, foldersUpFrom, isPresent } from '../system/folders.ts'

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

/** The package that a specifier names, if it is no path, URL or builtin. */
export function packageNameOf(specifier: unknown): string | undefined {
  return /^(?:@\w[\w.-]*\/)?\w[\w.-]*(?=\/|$)/.exec(String(specifier))?.[0]
}

/** A package's folder as the first of `folders` that has it sees it. It may be a link. */
export function findPackage(name: string, folders: readonly string[]): string | undefined {
  return folders
    .flatMap((folder) =>
      [folder, attempt(() => realpathSync(folder))].filter((one) => one !== undefined),
    )
    .flatMap(foldersUpFrom)
    .map((above) => join(above, 'node_modules', name))
    .find((folder) => exists(join(folder, 'package.json')))
}

export function folderUrl(folder: string): string {
  return pathToFileURL(join(folder, sep)).href
}

/** The file with each extension that a config may have, in place of its own. */
export function withEachExtension(file: string): string[] {
  const { dir, name } = parse(file)
  return ['yml', 'yaml', 'json'].map((extension) => join(dir, `${name}.${extension}`))
}

/** The mode's patch file: the one that is there, or else the usual one. */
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
