// The commands of the `plugin` tool that change the app. Each says what it has done.

import { join, sep } from 'node:path'
import { treeOf } from '../../app/app.ts'
import type { Invocation } from '../../app/invocation.ts'
import { isExpression } from '../../config/entry.ts'
import { didYouMeanId, findById, matchesId } from '../../config/ids.ts'
import {
  idOf,
  idPathOf,
  idsOf,
  type Outline,
  type OutlineEntry,
  readOutline,
} from '../../config/outline.ts'
import { bundlePatchFiles } from '../../config/patches/reader.ts'
import { placeOf } from '../../config/place.ts'
import { versionIn } from '../../diagnose/package-facts.ts'
import { Refused } from '../../edit/gate.ts'
import type { Draft } from '../../edit/write/draft.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { listSome } from '../../report/line.ts'
import { exists, packageNameOf } from '../../system/folders.ts'
import { findPackage } from '../../system/packages.ts'
import { save } from './check.ts'
import type { UserPackages } from './install.ts'
import { type Setting, withChange, withSetting } from './settings.ts'

type Packages = Pick<UserPackages, 'listed' | 'install' | 'remove'>

export async function add(
  command: Invocation,
  packages: Packages,
  spec: string,
  settings: Setting[],
): Promise<string> {
  const { name, folder, oldVersion, switchTo, finish } = await packages.install(spec)
  const copy = findPackage(name, [folder])
  const version = versionIn(copy)
  const asBundle = copy !== undefined && bundlePatchFiles(copy).some(exists)
  const isNamed = packagesOf(readOutline(treeOf(command.app))).includes(name)
  const plan = (draft: Draft, defaults: object): string => {
    const entriesOfIt = (): OutlineEntry[] => entriesOf(draft.outline, name, asBundle)
    if (asBundle && !draft.outline.bundles.some((one) => one.name === name)) draft.addBundle(name)
    if (!asBundle && entriesOfIt().length === 0)
      draft.insert({ id: freshId(draft.outline, name, command.name), name })
    const ids = idsOf(entriesOfIt())
    if (settings.length > 0 && ids.length !== 1)
      throw new NotSaved(
        `it has ${ids.length} entries that the settings could be for; add it without them, and then use "set"`,
      )
    for (const id of ids)
      changeEntry(draft, id, (options) => settings.reduce(withSetting, { ...defaults, ...options }))
    if (isNamed && oldVersion && oldVersion !== version)
      return `upgraded ${name} from ${oldVersion} to ${version}`
    if (isNamed && version) return `installed ${name} ${version} again`
    return ids.length > 0 ? `added ${name}, as ${listSome(ids)}` : `added ${name}`
  }

  const isNew = oldVersion === undefined
  const action = isNamed ? (isNew ? 'repair' : 'upgrade') : 'add'
  // A new package must be there before the config names it. An old one stays until all else is done.
  const onAccepted = isNew ? switchTo : undefined
  const proposal = { action, name, draftPackage: switchTo && { name, folder }, onAccepted }
  let done: string | undefined
  try {
    done = await save(command, proposal, (draft) => plan(draft, {})).catch((error: unknown) => {
      // The schema of an object refuses a missing config, even if each key has a default.
      const problems = error instanceof Refused && !asBundle ? error.problems : []
      if (!problems.some((one) => one.code === 'plugin-config-invalid' && one.entry === name))
        throw error
      return save(command, proposal, (draft) => plan(draft, { config: {} }))
    })
    if (!isNew) switchTo?.()
    return done
  } finally {
    finish?.(done !== undefined)
  }
}

/** `@me/acme-plugin-slack` gives `slack`. */
function freshId({ entries }: Outline, name: string, binName: string): string {
  const bare = name.replace(/^@.*\//, '')
  const prefix = [`${binName}-plugin-`, 'cordis-plugin-', 'plugin-'].find((one) =>
    bare.startsWith(one),
  )
  const stem = bare.slice(prefix?.length)
  const taken = new Set(entries.map(({ options }) => options.id))
  let id = stem
  for (let number = 2; taken.has(id); number++) id = `${stem}-${number}`
  return id
}

/** `set`, `enable` or `disable`. */
export function change(
  command: Invocation,
  action: string,
  words: string[],
  settings: Setting[],
): Promise<string> {
  return save(command, { action }, (draft) => {
    if (action === 'set') changeEntry(draft, words[0]!, (old) => settings.reduce(withSetting, old))
    else for (const word of words) setDisabled(draft, word, action === 'disable')
    return action === 'set' ? `changed ${words[0]}` : `${action}d ${words.join(', ')}`
  })
}

/** `word` is a bundle's name, or else an id. */
function setDisabled(draft: Draft, word: string, value: boolean): void {
  const item = draft.bundleItem(word)
  if (!item && value) refuseBundlesExpression(draft, word)
  if (item) draft.setBundleDisabled(item, value)
  // The item has switched all its entries, but for those that a patch of the user's decides.
  const left = entriesOf(draft.outline, word, true).filter(
    (entry) => !item || draft.locationOf(entry, 'disabled'),
  )
  for (const id of draft.outline.bundles.some(({ name }) => name === word) ? idsOf(left) : [word])
    changeEntry(draft, id, (options) => withChange(options, { path: ['disabled'], value }))
}

/** The user cannot edit a bundle's `!!js`, but can disable the whole bundle. */
function refuseBundlesExpression(draft: Draft, id: string): void {
  const [entry] = findById(draft.outline.entries, id, idPathOf)
  const bundle = entry && !draft.locationOf(entry, 'disabled') && bundleOf(entry)
  if (bundle && isExpression(entry.options.disabled))
    throw new NotSaved(`"disabled" is set by a !!js expression; disable "${bundle}" instead`)
}

function changeEntry(draft: Draft, id: string, edit: (options: object) => object): void {
  const entry = entryWithId(draft.outline, id)
  draft.update(entry, entry.options, edit(entry.options))
}

export async function remove(
  command: Invocation,
  packages: Packages,
  word: string,
): Promise<string> {
  const listed = packages.listed()
  let unused: string[] = []
  const done = await save(command, { action: 'remove' }, (draft) => {
    const removed = new Set([word, ...removeNamed(draft, word)])
    if (Object.keys(draft.files.texts()).length === 0 && !listed.has(word)) {
      entryWithId(draft.outline, word)
      const remedy = `run "${command.app.pluginCommand} disable ${word}" to switch it off`
      throw new NotSaved(`"${word}" is not a plugin that you added; ${remedy}`)
    }
    const { entries } = draft.outline
    const isUsed = (name: string): boolean =>
      packagesOf(draft.outline).includes(name) ||
      entries.some(({ included }) => included?.includes(join('node_modules', name, sep)))
    unused = [...removed].filter((name) => listed.has(name) && !isUsed(name))
    return `removed ${idsOf(entries).includes(word) ? 'your settings for ' : ''}${word}`
  })
  return [done, ...unused.flatMap((name) => packages.remove(name) ?? [])].join('; ')
}

/** Takes out the user's own items of that id or name, or else only its patches. Gives their packages. */
function removeNamed(draft: Draft, word: string): string[] {
  const [withId] = findById(draft.outline.entries, word, idPathOf)
  const itsBundle = withId && bundleOf(withId)
  // By an id, only the bundle that brings nothing else.
  const isAlone = itsBundle && entriesOf(draft.outline, itsBundle, true).length === 1
  const name = isAlone && !draft.bundleItem(word) ? itsBundle : word
  const isMeant = (entry: OutlineEntry): boolean =>
    draft.locationOf(entry) !== undefined &&
    (matchesId(idPathOf(entry), word) || [entry.options.name, packageOf(entry)].includes(word))

  const removed: string[] = []
  for (; draft.bundleItem(name); removed.push(name))
    draft.removeBundle(name, idsOf(entriesOf(draft.outline, name, true)))
  for (let entry; (entry = draft.outline.entries.find(isMeant)); draft.remove(entry))
    removed.push(packageOf(entry))
  if (removed.length === 0) draft.removePatches([withId ? idOf(withId)! : word])
  return removed
}

function entryWithId({ entries }: Outline, id: string): OutlineEntry {
  const found = findById(entries, id, idPathOf)
  // Where an id is taken twice, it is the later entry that is in the way.
  if (new Set(found.map(idOf)).size === 1) return found.at(-1)!
  if (found.length > 0)
    throw new NotSaved(
      `${found.length} entries have the id "${id}"; write one of ${listSome(idsOf(found))}`,
    )
  const ofPackage = idsOf(entries.filter((one) => packageOf(one) === id || bundleOf(one) === id))
  const hint = ofPackage[0]
    ? `that package has ${listSome(ofPackage)}`
    : didYouMeanId(id, idsOf(entries))
  throw new NotSaved([`no entry has the id "${id}"`, hint].filter(Boolean).join('; '))
}

function entriesOf({ entries }: Outline, name: string, asBundle: boolean): OutlineEntry[] {
  return entries.filter((entry) => (asBundle ? bundleOf(entry) : packageOf(entry)) === name)
}

function packagesOf({ entries, bundles }: Outline): string[] {
  return [...entries.map(packageOf), ...bundles.map(({ name }) => name)]
}

function packageOf({ options }: OutlineEntry): string {
  return packageNameOf(options.name) ?? ''
}

function bundleOf({ options, parent }: OutlineEntry): string | undefined {
  return placeOf(options)!.patchOrigin?.bundle ?? (parent && bundleOf(parent))
}
