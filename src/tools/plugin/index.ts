// The `plugin` tool. It needs no running tree, so it works while the tree is broken.

import { join } from 'node:path'
import { treeOf } from '../../app/app.ts'
import { usageError } from '../../app/arguments.ts'
import { appOf, hostOf, type Invocation } from '../../app/invocation.ts'
import { stopOnSignals } from '../../app/signals.ts'
import { STATUS } from '../../boot/exit.ts'
import { idOf, readOutline } from '../../config/outline.ts'
import { isBundle } from '../../config/packages.ts'
import { findPackage } from '../../config/path.ts'
import { versionIn } from '../../diagnose/package-facts.ts'
import { Refused } from '../../edit/gate.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { listSome, oneLine } from '../../report/line.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { didYouMean } from '../../report/suggest.ts'
import { withLocks } from '../../system/user-file.ts'
import {
  addPackage,
  changeEntry,
  entryWithId,
  removeNamed,
  setDisabled,
  setValues,
} from './changes.ts'
import { save } from './check.ts'
import { UserPackages } from './install.ts'
import { repairLinks } from './links.ts'
import { list } from './list.ts'
import { ProjectPackages } from './manager.ts'
import { parseSetting, type Setting } from './settings.ts'

/** Each command's words, and the least and the most of them. */
const USAGES = new Map<string, [words: string, least: number, most: number]>([
  ['add', ['SPEC [KEY=VALUE…]', 1, Infinity]],
  ['remove', ['NAME-or-ID', 1, 1]],
  ['enable', ['ID-or-BUNDLE…', 1, Infinity]],
  ['disable', ['ID-or-BUNDLE…', 1, Infinity]],
  ['set', ['ID KEY=VALUE…', 2, Infinity]],
  ['list', ['[--json]', 0, 0]],
])

type Packages = UserPackages | ProjectPackages

export async function run(invocation: Invocation): Promise<number> {
  const { name, args, proc, exit } = invocation
  const [action = '', ...words] = args.words
  const settings = checkWords(name, action, words)
  if (action === 'list') {
    list(invocation)
    return STATUS.done
  }
  stopOnSignals(proc, exit)
  // The file that `--safe` leaves out is the one to mend.
  const app = appOf({ ...invocation, args: { ...args, flags: {} } }, hostOf(invocation))
  try {
    if (app.isBuiltIn && !app.userPatch)
      throw new NotSaved('there is no home folder to keep plugins in')
    if (app.userPatch && args.flags.safe) repairLinks(app)
    const command = { ...invocation, app }
    const packages = app.userPatch ? new UserPackages(command) : new ProjectPackages(command)
    const target = words[0]!
    const done = await withLocks([join(packages.folder, '.cordis-plugins')], () => {
      if (action === 'add') return add(command, packages, target, settings)
      if (action === 'remove') return remove(command, packages, target)
      return save(command, { action }, (draft) => {
        if (action === 'set') setValues(draft, target, settings)
        else for (const word of words) setDisabled(draft, word, action === 'disable')
        return action === 'set' ? `changed ${target}` : `${action}d ${words.join(', ')}`
      })
    })
    proc.stdout.write(`${oneLine(exit.reporter.redactor.mask(done))}\n`)
    return STATUS.done
  } catch (error) {
    const isExpected = error instanceof NotSaved || 'syscall' in Object(error)
    if (!isExpected) throw error
    // A file with a fault hides its entries, and that fault is the real cause.
    const faults = readOutline(treeOf(app)).problems.filter(({ code }) =>
      /^config-(?:syntax|not-a-list|unreadable|missing)$/.test(code),
    )
    const reason = faults.length > 0 ? 'that file has a fault' : (error as Error).message
    exit.reporter.problems(
      faults.length === 0 && error instanceof Refused ? error.problems : faults,
    )
    const what = action === 'add' && !app.userPatch ? 'the config was not' : 'nothing was'
    const message = `${what} changed, since ${reason}`
    exit.reporter.problems([problem('plugin-not-changed', { message })])
    return STATUS.failure
  }
}

async function add(
  command: Invocation,
  packages: Packages,
  spec: string,
  settings: Setting[],
): Promise<string> {
  const { name, folder, oldVersion, replaces, switchTo, finish } = await packages.install(spec)
  const copy = findPackage(name, [folder])
  const version = versionIn(copy)
  const item = { name, isBundle: copy !== undefined && isBundle(copy), binName: command.name }
  const { entries, bundles } = readOutline(treeOf(command.app))
  const isNamed = [...entries.map(({ options }) => options), ...bundles].some(
    (one) => one.name === name,
  )
  const action = isNamed ? (replaces ? 'upgrade' : 'repair') : 'add'
  // A new package must be there before the config names it. An old one stays until all else is done.
  const onAccepted = replaces ? undefined : switchTo
  const proposal = { action, name, draftPackage: switchTo && { name, folder }, onAccepted }
  const saveWith = (defaults: object): Promise<string> =>
    save(command, proposal, (draft) => {
      const ids = addPackage(draft, item, settings)
      for (const id of ids) changeEntry(draft, id, (options) => ({ ...defaults, ...options }))
      if (isNamed && oldVersion && oldVersion !== version)
        return `upgraded ${name} from ${oldVersion} to ${version}`
      if (isNamed && version) return `installed ${name} ${version} again`
      return ids.length > 0 ? `added ${name}, as ${listSome(ids)}` : `added ${name}`
    })
  const isOfConfig = ({ code, entry }: Problem): boolean =>
    code === 'plugin-config-invalid' && entry === name
  let done: string | undefined
  try {
    done = await saveWith({}).catch((error: unknown) => {
      // The schema of an object refuses a missing config, even if each key has a default.
      if (!item.isBundle && error instanceof Refused && error.problems.some(isOfConfig))
        return saveWith({ config: {} })
      throw error
    })
    if (replaces) switchTo?.()
    return done
  } finally {
    finish?.(done !== undefined)
  }
}

async function remove(command: Invocation, packages: Packages, word: string): Promise<string> {
  let unused: string[] | undefined
  const done = await save(command, { action: 'remove' }, (draft) => {
    unused = removeNamed(draft, word, packages.listed())
    const isLeft = draft.outline.entries.some((entry) => idOf(entry) === word)
    if (unused) return `removed ${isLeft ? 'your settings for ' : ''}${word}`
    entryWithId(draft.outline, word)
    throw new NotSaved(
      `you did not add "${word}" by itself; run "${command.app.pluginCommand} disable ${word}" to switch it off`,
    )
  })
  const notes = unused!.flatMap((name) => packages.remove(name) ?? [])
  return [done, ...notes].join('; ')
}

/** Throws for a wrong usage. Gives the settings among the words. */
function checkWords(binName: string, action: string, words: readonly string[]): Setting[] {
  if (!USAGES.has(action)) {
    const usages = Array.from(USAGES, ([one, [usage]]) => `${one} ${usage}`)
    const hint = didYouMean(action, [...USAGES.keys()]) ?? `it takes ${usages.join(', ')}`
    const message = action ? `unknown command "plugin ${action}"` : 'plugin needs a command'
    throw usageError(binName, message, hint)
  }
  const [usage, least, most] = USAGES.get(action)!
  const refuse = (message: string): never => {
    throw usageError(binName, message, `usage: ${binName} plugin ${action} ${usage}`)
  }
  if (words.length > most) refuse('too many arguments')
  if (words.length < least || words[0] === '') refuse('an argument is missing')
  // A package manager would read it as a flag of its own.
  if (action === 'add' && /^\s*-/.test(words[0]!)) refuse('a package cannot begin with "-"')
  const pairs = action === 'add' || action === 'set' ? words.slice(1) : []
  return pairs.map((pair) => parseSetting(pair) ?? refuse('a setting is written KEY=VALUE'))
}
