// Adds the hints that need the disk or the patches: what is wrong with an entry's package, how to
// install one, and how to disable a plugin that the user added. It is imported only after a failure.

import { dirname, join, resolve } from 'node:path'
import { isExpression } from '../config/entry.ts'
import { placeOf } from '../config/place.ts'
import { type TreeSource, wayOutOf } from '../config/source.ts'
import { displayPath } from '../report/line.ts'
import { isFatal, type Problem, withHint } from '../report/problem.ts'
import { didYouMean } from '../report/suggest.ts'
import { findUp, foldersUpFrom, inNodeModules, packageNameOf } from '../system/folders.ts'
import { missingPackageOf, withPeerRange } from '../system/import-error.ts'
import { manifestIn, namesIn, packageManagerOf } from '../system/packages.ts'
import { type PackageFacts, Packages } from './package-facts.ts'
import { advise, type EntryRecord } from './records/record.ts'
import { isWaiting } from './rules/services.ts'

/** The failures that a package's own state can cause. */
const PACKAGE_CODES: readonly Problem['code'][] = [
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

/** A search for a typo reads every node_modules folder. */
const MAX_TYPO_SEARCHES = 5

export interface BootFacts {
  source: TreeSource
  /** The files that packages are resolved from, after the config's folder. */
  fallbackUrls: readonly string[]
  entries: readonly EntryRecord[]
}

export function addHints(problems: readonly Problem[], boot: BootFacts): Problem[] {
  const packages = new Packages(boot.fallbackUrls, boot.entries)
  let typoSearches = 0
  const withFacts = problems.map((found) => {
    if (found.code === 'package-missing')
      return withInstallHint(found, boot, typoSearches++ < MAX_TYPO_SEARCHES, packages)
    const entry = found.subject as EntryRecord | undefined
    const isOwn = entry?.specifier === found.entry && PACKAGE_CODES.includes(found.code)
    const facts = entry && isOwn && packages.factsOf(entry)
    return facts ? withPackageFacts(found, facts, boot.source) : found
  })
  return withFacts.map((found) =>
    isFatal(found) ? withHint(found, recoveryHint(found, boot)) : found,
  )
}

/** For `check`: a package that imports may still fail later for these. */
export function packageWarnings({ fallbackUrls, entries }: BootFacts): Problem[] {
  const packages = new Packages(fallbackUrls, entries)
  const working = entries.filter(({ state }) => state !== 'disabled' && state !== 'failed')
  // Reversed, so that the first entry of each module is the one that stays.
  const onePerPackage = new Map(working.toReversed().map((entry) => [entry.url, entry]))
  return [...onePerPackage.values()].reverse().flatMap((entry) => {
    const mismatches = packages.factsOf(entry)?.mismatches ?? []
    if (mismatches.length === 0) return []
    const text = `may not work: ${mismatches.join('; ')}`
    return [advise(entry, { code: 'package-mismatch', text })]
  })
}

function withPackageFacts(found: Problem, facts: PackageFacts, { drafts }: TreeSource): Problem {
  const { missingFile, unreachable, mismatches } = facts
  const folder = displayPath(facts.folder)
  // With drafts, this is the check of a change. A package that fails it does not stay installed.
  if (missingFile) {
    const message = `${found.entry} is installed, but its file ${missingFile} is missing`
    const hint = `it was not built, so build it ${drafts ? 'first' : `in ${folder}`}, or install a release of it`
    return { ...found, message, hint }
  }
  const missing = missingPackageOf(found.cause)
  let { hint } = found
  if (missing && unreachable.includes(missing))
    hint = `it is a link to ${folder}, and looks for ${missing} from there; install it in that folder, or install the plugin as a copy`
  else if (missing && drafts) hint = 'a package.json must list that'
  return withHint({ ...found, hint }, ...mismatches)
}

/** Gives a missing package the command that puts it where it is looked for. */
function withInstallHint(
  found: Problem,
  boot: BootFacts,
  mayBeTypo: boolean,
  packages: Packages,
): Problem {
  const name = packageNameOf(found.entry)
  // A missing bundle has no entry.
  const entry = (found.subject ?? { folder: dirname(found.position!.file) }) as EntryRecord
  if (!name || (entry.failure && !entry.failure.needsInstall)) return found
  const folders = packages.searchedFor(entry)
  const project = dirname(findUp('package.json', folders[0]!) ?? join(folders[0]!, 'package.json'))
  const manifest = manifestIn(project)
  const isListed = ['dependencies', 'devDependencies'].some((key) => manifest.fact(key, name))
  const modules = [...new Set(folders.flatMap((folder) => inNodeModules('', folder)))]
  const typo = mayBeTypo && !isListed && didYouMean(name, modules.flatMap(namesIn))
  if (typo) return { ...found, hint: typo }

  const { pluginCommand } = boot.source
  const patchOrigin = found.patchOrigin ?? addedBy(entry, boot)
  if (pluginCommand && patchOrigin?.kind === 'user')
    return { ...found, hint: `run "${pluginCommand} add ${patchOrigin.bundle ?? name}"` }
  // A package manager installs in the nearest project, which a global bin's user is not in.
  const here = dirname(findUp('package.json', resolve()) ?? resolve('package.json'))
  const where = foldersUpFrom(folders[0]!).includes(here) ? '' : ` --prefix ${quoted(folders[0]!)}`
  const manager = where ? 'npm' : packageManagerOf(project)
  if (isListed) return { ...found, hint: `run "${manager} install${where}"` }
  const verb = manager === 'npm' ? 'install' : 'add'
  return { ...found, hint: `run "${manager} ${verb} ${withPeerRange(name)}${where}"` }
}

function quoted(path: string): string {
  return /^[\w@:.\\/-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`
}

/** The origin of the patch that added an entry, or one of its parents. */
function addedBy(entry: EntryRecord | undefined, boot: BootFacts): Problem['patchOrigin'] {
  if (!entry?.options) return
  const parent = (): EntryRecord | undefined => boot.entries.find(({ id }) => id === entry.parent)
  return placeOf(entry.options)?.patchOrigin ?? addedBy(parent(), boot)
}

/** For a fault in the user's patch file, the `plugin` command that removes it. */
function recoveryHint(found: Problem, boot: BootFacts): string | undefined {
  const entry = (found.subject ?? {}) as EntryRecord
  const origin = found.patchOrigin ?? addedBy(entry, boot)
  const id = writtenId(entry)
  const isUsers = (one: EntryRecord): boolean => addedBy(one, boot)?.kind === 'user'
  const suggest = (action: string[], cost?: string): string | undefined =>
    wayOutOf(boot.source, origin, action, cost)
  if (id && entry.state === 'disabled') return suggest(['enable', id])
  if (isUsers(entry) && (origin!.bundle || (id && !isExpression(entry.options!.disabled)))) {
    // The entries that wait for this one must go with it, or the change would be refused.
    const all = [entry, ...boot.entries.filter((one) => isWaiting(one) && !one.optional)]
    const words = all.filter(isUsers).map((one) => addedBy(one, boot)!.bundle ?? writtenId(one))
    return suggest(['disable', ...new Set(words.filter((word) => word !== undefined))])
  }
  if (origin?.bundle) return suggest(['remove', origin.bundle])
  const added = isUsers(entry) ? packageNameOf(found.entry) : undefined
  const dropsPatches = (id && !isUsers(entry)) || found.code === 'patch-unmatched'
  const cost = dropsPatches ? ' to drop all your settings for it' : ''
  return suggest(['remove', id ?? found.id ?? added ?? ''], cost)
}

/** An id that starts with "~" was made for an entry that has none. */
function writtenId({ options }: EntryRecord): string | undefined {
  return options?.id?.startsWith('~') ? undefined : options?.id
}
