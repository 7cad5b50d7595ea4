// The `plugin` tool. It never boots the tree, so it works while the tree is broken.

import { join } from 'node:path'
import { type App, treeOf } from '../../app/app.ts'
import { usageError } from '../../app/arguments.ts'
import { appOf, hostOf, type Invocation } from '../../app/invocation.ts'
import { stopOnSignals } from '../../app/signals.ts'
import { STATUS } from '../../boot/exit.ts'
import { idOf } from '../../config/outline.ts'
import { parseYaml } from '../../config/read/yaml.ts'
import { undeclaredServices } from '../../diagnose/rules/services.ts'
import type { Change } from '../../edit/write/data.ts'
import { Draft } from '../../edit/write/draft.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { attempt } from '../../report/cause.ts'
import { displayPath, oneLine } from '../../report/line.ts'
import { isFatal, problem, type Problem } from '../../report/problem.ts'
import { didYouMean } from '../../report/suggest.ts'
import { withLocks } from '../../system/user-file.ts'
import { toJson } from '../inspect/commands/common.ts'
import { tableFor } from '../inspect/render/table.ts'
import { runWorker } from '../worker/spawn.ts'
import { addPackage, entryWithId, removeNamed, setValues } from './changes.ts'
import { Installation } from './install.ts'
import { listEntries, listRows } from './list.ts'

const USAGES = {
  add: 'SPEC [KEY=VALUE…]',
  remove: 'NAME-or-ID',
  enable: 'ID',
  disable: 'ID',
  set: 'ID KEY=VALUE…',
  list: '[--json]',
}

type Action = keyof typeof USAGES

/** Changes the draft. Gives what it did, and the packages to uninstall once it is written. */
type Plan = (draft: Draft) => { done: string; unused?: string[] }

export async function run(invocation: Invocation): Promise<number> {
  const { name, args, proc, exit } = invocation
  const [action, target, settings] = readWords(name, args.words)
  if (action === 'list') return list(invocation)
  stopOnSignals(proc, exit)
  // The file that `--safe` leaves out is the one to mend.
  const app = appOf({ ...invocation, args: { ...args, flags: {} } }, hostOf(invocation))
  const installation = new Installation(app, exit.leaving)
  try {
    if (app.isBuiltIn && !app.userPatch)
      throw new NotSaved('there is no home folder to keep plugins in')
    const done = await withLocks([join(installation.folder, '.cordis-plugins')], () =>
      change(invocation, app, installation, { action, target, settings }).finally(() =>
        installation.finish(),
      ),
    )
    proc.stdout.write(`${oneLine(exit.reporter.redactor.mask(done))}\n`)
    return STATUS.done
  } catch (error) {
    const isExpected = error instanceof NotSaved || 'syscall' in Object(error)
    if (!isExpected) throw error
    exit.reporter.problems([
      problem('plugin-not-changed', {
        message: `nothing was changed, since ${(error as Error).message}`,
      }),
    ])
    return STATUS.failure
  }
}

function list({ app, args, proc, exit }: Invocation): number {
  const { entries, problems } = listEntries(app, exit.reporter.redactor.masker())
  exit.reporter.problems(problems.map((found) => ({ ...found, severity: 'warning' })))
  proc.stdout.write(
    args.flags.json
      ? toJson({ version: 1, entries })
      : tableFor(proc.stdout, process.env)(listRows(entries)),
  )
  return STATUS.done
}

interface Request {
  action: Exclude<Action, 'list'>
  target: string
  settings: Change[]
}

/** The change is checked before it is written, so only an install is ever undone. */
async function change(
  { exit }: Invocation,
  app: App,
  installation: Installation,
  request: Request,
): Promise<string> {
  const before = await check(app, {}, exit.leaving)
  try {
    const plan = await planFor(app, installation, request)
    for (;;) {
      const draft = new Draft(treeOf(app))
      const { done, unused = [] } = plan(draft)
      const found = await check(app, draft.files.texts(), exit.leaving)
      const added = addedProblems(before, found.problems, request.action)
      exit.reporter.problems(added)
      if (added.some(isFatal)) throw new NotSaved('the app would not start with that')
      const written = await draft.files.write()
      // Someone else has written meanwhile, so the change is made again on top of theirs.
      if (!written) continue
      const isAdding = request.action === 'add' || request.action === 'enable'
      for (const service of found.unknown.filter(
        (one) => isAdding && !before.unknown.includes(one),
      ))
        exit.reporter.line(
          `warning: no plugin says that it provides "${service}"; "check --boot" finds out`,
          { severity: 'warning' },
        )
      for (const name of unused)
        await installation
          .remove(name)
          .catch((error: Error) =>
            exit.reporter.line(`warning: ${name} is no longer used, but ${error.message}`, {
              severity: 'warning',
            }),
          )
      return written.length > 0
        ? `${done}, in ${written.map(({ file }) => displayPath(file)).join(' and ')}`
        : done
    }
  } catch (error) {
    // A file with a fault hides its entries, and that fault is the real cause.
    const faults = before.problems.filter(({ code }) =>
      /^config-(?:syntax|not-a-list|unreadable|missing)$/.test(code),
    )
    await installation.undo()
    if (!(error instanceof NotSaved) || faults.length === 0) throw error
    exit.reporter.problems(faults)
    throw new NotSaved('that file has a fault')
  }
}

async function planFor(
  app: App,
  installation: Installation,
  { action, target, settings }: Request,
): Promise<Plan> {
  if (action === 'add') {
    const name = await installation.add(target)
    const where = { folder: installation.folder, binName: app.name }
    return (draft) => ({ done: `added ${addPackage(draft, name, where, settings)}` })
  }
  if (action === 'remove') {
    return (draft) => {
      const unused = removeNamed(draft, target, installation.listed())
      const isLeft = draft.outline.entries.some((entry) => idOf(entry) === target)
      if (unused) return { done: `removed ${isLeft ? 'your settings for ' : ''}${target}`, unused }
      entryWithId(draft.outline, target)
      throw new NotSaved(
        `you did not add "${target}" by itself; run "${app.pluginCommand} disable ${target}" to switch it off`,
      )
    }
  }
  const values = action === 'set' ? settings : [{ path: ['disabled'], value: action === 'disable' }]
  return (draft) => {
    setValues(draft, target, values)
    return { done: `${action === 'set' ? 'changed' : `${action}d`} ${target}` }
  }
}

interface Checked {
  problems: Problem[]
  /** The injected services that no plugin declares. */
  unknown: string[]
  /** A fault kept the check from reaching the plugins. */
  wasCutShort: boolean
}

async function check(
  app: App,
  drafts: Record<string, string>,
  signal: AbortSignal,
): Promise<Checked> {
  const { result, failure } = await runWorker(
    { kind: 'check', app: { ...app, drafts } },
    { signal },
  )
  const problems = [failure, result?.env.problems, result?.problems].flat()
  const entries = result?.checked?.entries
  return {
    problems: problems.filter((one) => one !== undefined),
    unknown: undeclaredServices(entries ?? []),
    wasCutShort: !entries,
  }
}

/** Lines move, so a problem is known by its code and its subject. */
function addedProblems(
  { problems: before, wasCutShort }: Checked,
  after: readonly Problem[],
  action: Action,
): Problem[] {
  const keyOf = ({ code, entry, variable, message }: Problem): string =>
    `${code} ${entry ?? variable ?? message.replace(/\d+/g, '')}`
  const known = new Set(before.map(keyOf))
  // One fault can hide others. Taking something out must not be blamed for what that brings to light.
  const isWayOut = action === 'remove' || action === 'disable'
  const wasHidden = ({ code }: Problem): boolean =>
    isWayOut && (wasCutShort || code === 'patch-unmatched')
  return after
    .filter((found) => !known.has(keyOf(found)))
    .map((found): Problem => {
      if (wasHidden(found)) return { ...found, severity: 'warning' }
      // `check` cannot rule out another provider. Here nothing else has changed.
      const isCertain = found.code === 'service-unmet' || (action === 'set' && found.isUncertain)
      return isCertain ? { ...found, severity: 'error' } : found
    })
}

function readWords(
  binName: string,
  [action = '', target = '', ...pairs]: readonly string[],
): [Action, string, Change[]] {
  const usageOf = (one: Action): string => `${binName} plugin ${one} ${USAGES[one]}`
  const actions = Object.keys(USAGES) as Action[]
  if (!actions.includes(action as Action)) {
    const hint =
      didYouMean(action, actions) ??
      `it takes ${actions.map((one) => `${one} ${USAGES[one]}`).join(', ')}`
    throw usageError(
      binName,
      action ? `unknown command "plugin ${action}"` : 'plugin needs a command',
      hint,
    )
  }
  const refuse = (message: string): never => {
    throw usageError(binName, message, `usage: ${usageOf(action as Action)}`)
  }
  const takesPairs = action === 'add' || action === 'set'
  if (action === 'list' ? target : pairs.length > 0 && !takesPairs) refuse('too many arguments')
  if (action !== 'list' && (!target || (action === 'set' && pairs.length === 0)))
    refuse('an argument is missing')
  // A package manager would read it as a flag of its own.
  if (action === 'add' && /^\s*-/.test(target)) refuse('a package cannot begin with "-"')
  return [action as Action, target, pairs.map((pair) => settingOf(pair, refuse))]
}

/** No message quotes the value, which may be a secret. */
function settingOf(pair: string, refuse: (message: string) => never): Change {
  const [, key, text = ''] =
    /^([^=.]+(?:\.[^=.]+)*)=(.*)$/s.exec(pair) ?? refuse('a setting is written KEY=VALUE')
  const path = ['config', ...key!.split('.')]
  if (text.trim() === '') return { path, value: text }
  const documents = attempt(() => parseYaml(text))
  const [value] = documents ?? []
  const isCut = /(?:^|\s)[#&]/.test(text) && !/^["'[{!]/.test(text)
  const isRounded = Number.isInteger(value) && (!Number.isSafeInteger(value) || /^0\d/.test(text))
  if (!documents || documents.length > 1 || isCut || isRounded)
    refuse(
      `YAML would not read the value of ${key} as it is typed, so put quotes around it, as in ${key}='"…"'`,
    )
  return { path, value }
}
