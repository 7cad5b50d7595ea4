// The `plugin` tool. It needs no running tree, so it works while the tree is broken.

import { join } from 'node:path'
import { treeOf } from '../../app/app.ts'
import { usageError } from '../../app/arguments.ts'
import { appOf, hostOf, type Invocation } from '../../app/invocation.ts'
import { stopOnSignals } from '../../app/signals.ts'
import { STATUS } from '../../boot/exit.ts'
import { readOutline } from '../../config/outline.ts'
import { Refused } from '../../edit/gate.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { oneLine } from '../../report/line.ts'
import { problem } from '../../report/problem.ts'
import { didYouMean } from '../../report/suggest.ts'
import { withLocks } from '../../system/user-file.ts'
import { TOOLS } from '../index.ts'
import { add, change, remove } from './changes.ts'
import { UserPackages } from './install.ts'
import { repairLinks } from './links.ts'
import { list } from './list.ts'
import { ProjectPackages } from './manager.ts'
import { parseSetting, type Setting } from './settings.ts'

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
    const done = await withLocks([join(packages.folder, '.cordis-plugins')], () => {
      if (action === 'add') return add(command, packages, words[0]!, settings)
      if (action === 'remove') return remove(command, packages, words[0]!)
      return change(command, action, words, settings)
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

/** Throws for a wrong usage. Gives the settings among the words. */
function checkWords(binName: string, action: string, words: readonly string[]): Setting[] {
  const actions = TOOLS.plugin.actions!
  if (!actions.has(action)) {
    const hint = didYouMean(action, [...actions.keys()]) ?? `see "${binName} plugin --help"`
    const message = action ? `unknown command "plugin ${action}"` : 'plugin needs an action'
    throw usageError(binName, message, hint)
  }
  const [usage, least, most] = actions.get(action)!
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
