// The `plugin` tool. It needs no running tree, so it works while the tree is broken.

import { join } from 'node:path'
import { type App, treeOf } from '../../app/app.ts'
import { usageError } from '../../app/arguments.ts'
import { appOf, hostOf, type Invocation } from '../../app/invocation.ts'
import { stopOnSignals } from '../../app/signals.ts'
import { STATUS } from '../../boot/exit.ts'
import { idOf, readOutline } from '../../config/outline.ts'
import { isBundle } from '../../config/packages.ts'
import { findPackage } from '../../config/path.ts'
import { versionIn } from '../../diagnose/package-facts.ts'
import { Refused, saveChange } from '../../edit/gate.ts'
import type { Draft } from '../../edit/write/draft.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { displayPath, listSome, oneLine } from '../../report/line.ts'
import { isFatal, problem } from '../../report/problem.ts'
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
import { problemsOf, type Proposal } from './check.ts'
import { UserPackages } from './install.ts'
import { repairLinks } from './links.ts'
import { listing } from './list.ts'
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

interface Command {
  app: App
  packages: UserPackages | ProjectPackages
  exit: Invocation['exit']
}

export async function run(invocation: Invocation): Promise<number> {
  const { name, args, proc, exit } = invocation
  const [action = '', ...words] = args.words
  const settings = checkWords(name, action, words)
  if (action === 'list') {
    proc.stdout.write(listing(invocation))
    return STATUS.done
  }
  stopOnSignals(proc, exit)
  // The file that `--safe` leaves out is the one to mend.
  const app = appOf({ ...invocation, args: { ...args, flags: {} } }, hostOf(invocation))
  try {
    if (app.isBuiltIn && !app.userPatch)
      throw new NotSaved('there is no home folder to keep plugins in')
    if (app.userPatch && args.flags.safe) repairLinks(app)
    const packages = app.userPatch ? new UserPackages(app) : new ProjectPackages(app)
    const command = { app, packages, exit }
    const target = words[0]!
    const done = await withLocks([join(packages.folder, '.cordis-plugins')], () => {
      if (action === 'add') return add(command, target, settings)
      if (action === 'remove') return remove(command, target)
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

/** Plans a change, checks it and writes it. `onAccepted` runs just before the write. */
async function save(
  { app, exit }: Command,
  proposal: Omit<Proposal, 'signal'>,
  plan: (draft: Draft) => string,
  onAccepted?: () => void,
): Promise<string> {
  const source = { ...treeOf(app), draftPackage: proposal.draftPackage }
  const { result, written, warnings } = await saveChange(source, {
    plan,
    async check(drafts) {
      const found = await problemsOf(app, { ...proposal, drafts, signal: exit.leaving })
      if (!found.some(isFatal)) onAccepted?.()
      return found
    },
  })
  exit.reporter.problems(warnings)
  const files = written.map(({ file }) => displayPath(file))
  return files.length > 0 ? `${result}, in ${files.join(' and ')}` : result
}

async function add(command: Command, spec: string, settings: Setting[]): Promise<string> {
  const { app, packages } = command
  const installed = await packages.install(spec, command.exit.leaving, (text) =>
    warn(command, text),
  )
  const { name, folder, oldVersion } = installed
  const copy = findPackage(name, [folder])
  const version = versionIn(copy)
  const item = { name, isBundle: copy !== undefined && isBundle(copy), binName: app.name }
  const { entries, bundles } = readOutline(treeOf(app))
  const isNamed = [...entries.map(({ options }) => options), ...bundles].some(
    (one) => one.name === name,
  )
  const action = isNamed ? (installed.replaces ? 'upgrade' : 'repair') : 'add'
  const proposal = { action, name, draftPackage: installed.switchTo && { name, folder } } as const

  const plan = (draft: Draft, needsConfig: boolean): string => {
    const ids = addPackage(draft, item, settings)
    if (needsConfig)
      for (const id of ids)
        changeEntry(draft, id, (options) => ({ config: {}, ...Object(options) }))
    if (isNamed && oldVersion && oldVersion !== version)
      return `upgraded ${name} from ${oldVersion} to ${version}`
    if (isNamed && version) return `installed ${name} ${version} again`
    return ids.length > 0 ? `added ${name}, as ${listSome(ids)}` : `added ${name}`
  }
  // A new package must be there before the config names it. An old one stays until all else is done.
  const linkIfNew = (): void => void (installed.replaces || installed.switchTo?.())
  try {
    const done = await save(command, proposal, (draft) => plan(draft, false), linkIfNew).catch(
      (error: unknown) => {
        // The schema of an object refuses a missing config, even if each key has a default.
        const isOfConfig = (one: Refused['problems'][number]): boolean =>
          one.code === 'plugin-config-invalid' && one.entry === name
        if (item.isBundle || !(error instanceof Refused && error.problems.some(isOfConfig)))
          throw error
        return save(command, proposal, (draft) => plan(draft, true), linkIfNew)
      },
    )
    if (installed.replaces) installed.switchTo?.()
    return done
  } catch (error) {
    if (installed.leftover) warn(command, installed.leftover)
    throw error
  } finally {
    installed.deleteUnused?.()
  }
}

async function remove(command: Command, word: string): Promise<string> {
  const { app, packages } = command
  let unused: string[] | undefined
  const done = await save(command, { action: 'remove' }, (draft) => {
    unused = removeNamed(draft, word, packages.listed())
    const isLeft = draft.outline.entries.some((entry) => idOf(entry) === word)
    if (unused) return `removed ${isLeft ? 'your settings for ' : ''}${word}`
    entryWithId(draft.outline, word)
    throw new NotSaved(
      `you did not add "${word}" by itself; run "${app.pluginCommand} disable ${word}" to switch it off`,
    )
  })
  const notes = unused!.flatMap((name) => packages.remove(name) ?? [])
  return [done, ...notes].join('; ')
}

function warn({ exit }: Command, text: string): void {
  exit.reporter.line(`warning: ${text}`, { severity: 'warning' })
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
