// What Node's answer to one import inside node_modules depends on.

import { readFileSync, realpathSync } from 'node:fs'
import { dirname, join, sep } from 'node:path'
import { exists } from './folders.ts'

const MODULES = `${sep}node_modules${sep}`

/**
 * The folders and package.json files that must all be unchanged for `specifier`, imported in
 * `folder`, to give `file` again. A folder changes when a name in it comes or goes. Undefined where
 * more than that had a say: a link inside a package, a pattern, or a guess at an ending.
 */
export function inputsOfResolution(
  specifier: string,
  folder: string,
  file: string,
): string[] | undefined {
  const root = folder.slice(0, folder.indexOf(MODULES) + MODULES.length)
  if (!root.endsWith(MODULES) || !file.startsWith(root)) return
  const foldersFrom = (inner: string): string[] =>
    inner.length < root.length ? [inner] : [inner, ...foldersFrom(dirname(inner))]
  // A package.json on the way says whether the file is an ES module, or maps its own name.
  const withManifests = (folders: string[]): string[] =>
    folders.flatMap((one) => [one, join(one, 'package.json')])
  const ofFile = withManifests(foldersFrom(dirname(file)))
  if (specifier.startsWith('.'))
    return join(folder, specifier) === file ? ofFile.filter(exists) : undefined

  const [name] = /^(?:@[^/]+\/)?[^/]+/.exec(specifier)!
  const above = foldersFrom(folder)
  const candidates = [...above.map((one) => join(one, 'node_modules', name)), join(root, name)]
  const found = candidates.find(exists)
  if (!found || !namesPlainly(realpathSync(found), `.${specifier.slice(name.length)}`, file)) return
  const searched = candidates
    .flatMap((one) => [dirname(one), dirname(dirname(one))])
    .filter((one) => `${one}${sep}`.startsWith(root))
  return [...withManifests([...above, found]), ...searched, ...ofFile].filter(exists)
}

/** Whether a package gives `file` for `subpath` in so many words. */
function namesPlainly(folder: string, subpath: string, file: string): boolean {
  const { exports, main = 'index.js' } = JSON.parse(
    readFileSync(join(folder, 'package.json'), 'utf8'),
  )
  const hasSubpaths = Object.keys(Object(exports)).some((key) => key.startsWith('.'))
  const given: unknown = exports
    ? hasSubpaths
      ? exports[subpath]
      : exports
    : subpath === '.'
      ? main
      : subpath
  const targets = textsIn(given).map((target) => join(folder, target))
  return targets.includes(file) && targets.every((one) => !exists(one) || realpathSync(one) === one)
}

function textsIn(value: unknown): string[] {
  return typeof value === 'string' ? [value] : Object.values(Object(value)).flatMap(textsIn)
}
