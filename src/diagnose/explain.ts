// The last step before a failure is told: what its package has to do with it, and
// how a user gets the app back. It is imported only when there is something to tell.

import { dirname, join, resolve } from 'node:path'
import { type TreeSource, wayOutOf } from '../config/patches/layers.ts'
import { packageNameOf } from '../config/path.ts'
import { placeOf } from '../config/place.ts'
import { displayPath } from '../report/line.ts'
import { isFatal, type Problem, withHint } from '../report/problem.ts'
import { didYouMean } from '../report/suggest.ts'
import { findUp, foldersUpFrom } from '../system/folders.ts'
import { withPeerRange } from '../system/import-error.ts'
import { packageManagerOf, readManifest } from '../system/packages.ts'
import { type PackageFacts, Packages } from './package-facts.ts'
import { advise, type EntryRecord } from './records/record.ts'

/** The failures that a package's own state can cause. */
const OF_A_PACKAGE: readonly Problem['code'][] = [
  'import-failed',
  'module-missing',
  'no-plugin',
  'start-failed',
  'child-failed',
  'effect-failed',
  'plugin-config-invalid',
  'service-duplicate',
  'service-unmet',
]

/** Looking for a near miss reads every node_modules folder. */
const MOST_NEAR_MISSES = 5

export interface Setting {
  source: TreeSource
  /** The files that packages are resolved from, after the config's folder. */
  installs: readonly string[]
  entries: readonly EntryRecord[]
}

export function explain(problems: readonly Problem[], setting: Setting): Problem[] {
  const packages = new Packages(setting.installs, setting.entries)
  let nearMisses = 0
  const withFacts = problems.map((found) => {
    if (found.code === 'package-missing')
      return withInstall(found, setting, nearMisses++ < MOST_NEAR_MISSES, packages)
    const entry = found.subject as EntryRecord | undefined
    const isOwn = entry?.specifier === found.entry && OF_A_PACKAGE.includes(found.code)
    const facts = entry && isOwn && packages.factsOf(entry)
    return facts ? withPackageFacts(found, facts) : found
  })
  return withFacts.map((found) =>
    isFatal(found) ? withHint(found, wayOut(found, setting)) : found,
  )
}

/** For `check`: a package that imports may still fail later for these. */
export function packageWarnings({ installs, entries }: Setting): Problem[] {
  const packages = new Packages(installs, entries)
  const working = entries.filter(({ state }) => state !== 'disabled' && state !== 'failed')
  const onePerPackage = new Map(working.toReversed().map((entry) => [entry.url, entry]))
  return [...onePerPackage.values()].reverse().flatMap((entry) => {
    const facts = packages.factsOf(entry)
    const mismatches = facts ? mismatchesOf(facts) : []
    if (mismatches.length === 0) return []
    const text = `may not work: ${mismatches.join('; ')}`
    return [advise(entry, { code: 'package-mismatch', text })]
  })
}

function mismatchesOf({ title, unmet, copies }: PackageFacts): string[] {
  return [
    ...unmet.map(
      ({ name, range, version }) =>
        `${title} needs ${name} ${range}, but this is ${name} ${version}`,
    ),
    ...copies.map(
      ({ name, folder }) => `${title} has a second copy of ${name}, in ${displayPath(folder)}`,
    ),
  ]
}

function withPackageFacts(found: Problem, facts: PackageFacts): Problem {
  const { folder, missingFile, unseen } = facts
  if (missingFile) {
    const message = `${found.entry} is installed, but its file ${missingFile} is missing`
    const hint = `it was not built, so build it in ${displayPath(folder)}, or install a release of it`
    return { ...found, message, hint }
  }
  const peer = unseen.find((name) => found.message.includes(`'${name}`))
  const hint = peer
    ? `it is a link to ${displayPath(folder)}, and looks for ${peer} from there; install it in that folder, or install the plugin as a copy`
    : found.hint
  return withHint({ ...found, hint }, ...mismatchesOf(facts))
}

/** Gives a missing package the command that puts it where it is looked for. */
function withInstall(
  found: Problem,
  setting: Setting,
  mayBeTypo: boolean,
  packages: Packages,
): Problem {
  const name = packageNameOf(found.entry)
  if (!name || (found.hint && !found.hint.startsWith('run '))) return found
  const entry = (found.subject ?? { folder: dirname(found.position!.file) }) as EntryRecord
  const folders = packages.searchedFor(entry)
  const project = dirname(findUp('package.json', folders[0]!) ?? join(folders[0]!, 'package.json'))
  const manifest = readManifest(join(project, 'package.json'))
  const isListed = ['dependencies', 'devDependencies'].some((key) => manifest.fact(key, name))
  const typo = mayBeTypo && !isListed && didYouMean(name, packages.namesBeside(name, folders))
  if (typo) return { ...found, hint: typo }

  const { pluginCommand } = setting.source
  const layer = layerOf(found, setting)
  if (pluginCommand && layer?.kind === 'user')
    return { ...found, hint: `run "${pluginCommand} add ${layer.bundle ?? name}"` }
  // A package manager installs in the nearest project, which a global bin's user is not in.
  const here = dirname(findUp('package.json', resolve()) ?? resolve('package.json'))
  const where = foldersUpFrom(folders[0]!).includes(here) ? '' : ` --prefix ${quoted(folders[0]!)}`
  const manager = where ? 'npm' : packageManagerOf(project)
  const verb = isListed || manager === 'npm' ? 'install' : 'add'
  return {
    ...found,
    hint: `run "${manager} ${verb}${isListed ? '' : ` ${withPeerRange(name)}`}${where}"`,
  }
}

function quoted(path: string): string {
  return /^[\w@:.\\/-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`
}

/** The layer of the patch at fault, or else the one that added the entry or what holds it. */
function layerOf({ layer, subject }: Problem, { entries }: Setting): Problem['layer'] {
  const addedBy = (entry: EntryRecord | undefined): Problem['layer'] =>
    entry?.options &&
    (placeOf(entry.options)?.layer ?? addedBy(entries.find(({ id }) => id === entry.parent)))
  return layer ?? addedBy(subject as EntryRecord | undefined)
}

function wayOut(found: Problem, setting: Setting): string | undefined {
  const layer = layerOf(found, setting)
  const { options, state } = (found.subject ?? {}) as Partial<EntryRecord>
  const id = options?.id?.startsWith('~') ? undefined : options?.id
  const isAdded = options && layerOf({ ...found, layer: undefined }, setting)?.kind === 'user'
  const say = (action: string, cost?: string): string | undefined =>
    wayOutOf(setting.source, layer, action, cost)
  if (id && state === 'disabled') return say(`enable ${id}`)
  if (id && isAdded) return say(`disable ${id}`)
  if (layer?.bundle) return say(`remove ${layer.bundle}`)
  const added = isAdded ? packageNameOf(found.entry) : undefined
  const dropsPatches = (id && !isAdded) || found.code === 'patch-unmatched'
  return say(
    `remove ${id ?? found.id ?? added ?? ''}`,
    dropsPatches ? ' to drop all your settings for it' : '',
  )
}
