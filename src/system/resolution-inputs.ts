// What Node's answer to one import inside node_modules depends on.

import { readFileSync, realpathSync } from 'node:fs'
import { dirname, join, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import { exists } from './folders.ts'

const MODULES = `${sep}node_modules${sep}`

/**
 * The folders and package.json files that must all be unchanged for `specifier`, imported by
 * `parentUrl`, to give `url` again. A folder's time changes when a name is added or removed.
 * Undefined if the answer depends on more: a link in a package, a pattern, or a guessed extension.
 */
export function inputsOfResolution(
  specifier: string,
  parentUrl: string,
  url: string,
): string[] | undefined {
  const [folder, file] = [dirname(fileURLToPath(parentUrl)), fileURLToPath(url)]
  const root = folder.slice(0, folder.indexOf(MODULES) + MODULES.length)
  if (!root.endsWith(MODULES) || !file.startsWith(root)) return
  const foldersFrom = (inner: string): string[] =>
    inner.length < root.length ? [inner] : [inner, ...foldersFrom(dirname(inner))]
  // A package.json on the way says whether the file is an ES module, or maps its own name.
  const withManifests = (folders: string[]): string[] =>
    folders.flatMap((path) => [path, join(path, 'package.json')])
  const ofFile = withManifests(foldersFrom(dirname(file)))
  if (specifier.startsWith('.'))
    return join(folder, specifier) === file ? ofFile.filter(exists) : undefined

  const [name] = /^(?:@[^/]+\/)?[^/]+/.exec(specifier)!
  const above = foldersFrom(folder)
  const candidates = [...above.map((path) => join(path, 'node_modules', name)), join(root, name)]
  const found = candidates.find(exists)
  const subpath = `.${specifier.slice(name.length)}`
  if (!found || !mapsLiterally(realpathSync(found), subpath, file)) return
  // A nearer copy of the package would appear in one of these.
  const searched = candidates
    .flatMap((path) => [dirname(path), dirname(dirname(path))])
    .filter((path) => `${path}${sep}`.startsWith(root))
  return [...withManifests([...above, found]), ...searched, ...ofFile].filter(exists)
}

/** Whether a package maps `subpath` to `file` with no pattern, guessed extension or link. */
function mapsLiterally(folder: string, subpath: string, file: string): boolean {
  const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const targets = stringsIn(targetOf(manifest, subpath)).map((target) => join(folder, target))
  const isLink = (target: string): boolean => exists(target) && realpathSync(target) !== target
  return targets.includes(file) && !targets.some(isLink)
}

/** A path, or an object of conditions and their paths. */
function targetOf(
  { exports, main = 'index.js' }: Record<string, unknown>,
  subpath: string,
): unknown {
  if (!exports) return subpath === '.' ? main : subpath
  const hasSubpaths = Object.keys(exports).some((key) => key.startsWith('.'))
  return hasSubpaths ? Object(exports)[subpath] : exports
}

function stringsIn(value: unknown): string[] {
  return typeof value === 'string' ? [value] : Object.values(Object(value)).flatMap(stringsIn)
}
