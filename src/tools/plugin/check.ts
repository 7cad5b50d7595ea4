// Takes a command's change through the gate, with a check of the plugins. They are imported in a
// worker, and are started only where nothing else can show that a service is provided.

import { type App, createApp, treeOf } from '../../app/app.ts'
import type { Invocation } from '../../app/invocation.ts'
import { holdsExpression } from '../../config/entry.ts'
import { readOutline } from '../../config/outline.ts'
import { undeclaredServices } from '../../diagnose/rules/services.ts'
import { newProblems, Refused, saveChange } from '../../edit/gate.ts'
import type { Draft } from '../../edit/write/draft.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { otherSources } from '../../edit/write/sources.ts'
import { displayPath } from '../../report/line.ts'
import { isFatal, problem, type Problem } from '../../report/problem.ts'
import { packageNameOf } from '../../system/folders.ts'
import type { Entry } from '../inspect/snapshot.ts'
import { runWorker } from '../worker/spawn.ts'

interface Proposal extends Pick<App, 'drafts' | 'draftPackage'> {
  /** The command. To add a package that the config names is `upgrade`, or `repair` if missing. */
  action: string
  /** The package that is installed. */
  name?: string
  /** Runs just before the write. */
  onAccepted?: () => void
}

interface Findings {
  problems: Problem[]
  /** Absent if a fault kept the worker from reaching the plugins. */
  entries?: Entry[]
}

/** `plan` changes the draft, and says what it did. The result also names the written files. */
export async function save(
  { app, options, exit }: Invocation,
  proposal: Proposal,
  plan: (draft: Draft) => string,
): Promise<string> {
  const source = { ...treeOf(app), draftPackage: proposal.draftPackage }
  const launch = { ...app.launch, CORDIS_MODE: undefined }
  const inOtherModes = otherSources(source).map(({ mode }) => createApp({ ...app, launch, mode }))
  const { result, written } = await saveChange(source, plan, async (drafts) => {
    // An entry that is enabled for one command only is imported only by a check of that command.
    const dependsOnCommand = readOutline({ ...source, drafts }).entries.some((entry) =>
      holdsExpression(entry.options.disabled, (code) => code.includes('launcher')),
    )
    const commands = dependsOnCommand ? Object.keys({ ...options.commands }) : []
    const inCommands = commands.map((command) => ({ ...app, call: { ...app.call!, command } }))
    for (const one of [app, ...inOtherModes, ...inCommands]) {
      const found = await addedProblems(one, { ...proposal, drafts }, exit.leaving)
      // The usual hint, to enable the provider, makes no sense while that is still enabled.
      if (proposal.action === 'disable')
        for (const error of found.filter(isFatal)) error.hint = 'disable this entry too'
      if (found.some(isFatal)) throw new Refused(found, one.mode)
      if (one === app) exit.reporter.problems(found)
    }
    proposal.onAccepted?.()
  })
  const files = written.map(({ file }) => displayPath(file))
  return files.length > 0 ? `${result}, in ${files.join(' and ')}` : result
}

async function addedProblems(app: App, change: Proposal, signal: AbortSignal): Promise<Problem[]> {
  const { action, name, drafts, draftPackage } = change
  const changed = { ...app, drafts, draftPackage }
  const after = await inspect('check', changed, signal)
  const doubts = action === 'set' ? [] : servicesInDoubt(changed, after)
  if (after.problems.length + doubts.length === 0) return []
  // The new plugin was not even imported, so the lack of a new error means nothing.
  if ((action === 'add' || action === 'upgrade') && !after.entries) return after.problems

  const before = await inspect('check', app, signal)
  // A new version is not excused by the faults of the old one.
  const known = before.problems.filter(({ entry }) => !name || packageNameOf(entry) !== name)
  const takesOut = action === 'remove' || action === 'disable'
  const added = newProblems(known, after.problems).map((found): Problem => {
    // One fault can hide others. Mending it must not be blamed for what that brings to light.
    const mayBeOld = action === 'repair' ? packageNameOf(found.entry) !== name : takesOut
    if (mayBeOld && !before.entries) return asWarning(found)
    // A plugin that it waits for might mend a setting, but this one was just typed.
    return action === 'set' && found.isUncertain ? { ...found, severity: 'error' } : found
  })
  // This check lacks the command's own patches, which may add a provider.
  if (app.call?.command) return added.filter((found) => !isOfService(found))
  const newDoubts = newProblems(servicesInDoubt(app, before), doubts)
  // What goes away may have provided a service that it did not declare.
  const inDoubt = takesOut || action === 'upgrade' ? doubts : newDoubts
  if (added.some(isFatal) || ![...added, ...inDoubt].some(isOfService)) return added

  const boot = await inspect('boot', changed, signal)
  // The app cannot start here at all, as when it lacks a variable. Refuse only a provider's loss.
  if (!boot.entries)
    return [...added, ...(takesOut && before.entries ? newDoubts : newDoubts.map(asWarning))]
  let errors = boot.problems.filter((found) => isOfService(found) && isFatal(found))
  if (errors.length > 0) errors = newProblems((await inspect('boot', app, signal)).problems, errors)
  // A plugin that failed, perhaps since the running app has its port, may be the provider.
  if (!takesOut && boot.problems.some((found) => isFatal(found) && !isOfService(found)))
    errors = errors.map(asWarning)
  return [...added.filter((found) => !isOfService(found)), ...errors]
}

async function inspect(kind: 'check' | 'boot', app: App, signal: AbortSignal): Promise<Findings> {
  const { result, failure } = await runWorker({ kind, app }, { signal })
  if (signal.aborted) throw new NotSaved('it was interrupted')
  const problems = [failure, result?.env.problems, result?.problems].flat()
  return {
    problems: problems.filter((one) => one !== undefined),
    entries: (kind === 'boot' ? result?.boot : result?.checked)?.entries,
  }
}

/** The services that an entry must have and that no plugin declares, and those that two declare. */
function servicesInDoubt(app: App, { entries = [] }: Findings): Problem[] {
  const undeclared = undeclaredServices(entries)
  const required = readOutline(treeOf(app))
    .entries.filter(({ optional, options }) => !optional && !options.mayWait)
    .map(({ options }) => options.name)
  const doubts: Problem[] = []
  const provided = new Set<string>()
  for (const { specifier, injects = [], provides = [], source: position } of entries) {
    for (const service of injects) {
      const message = `${specifier} needs the service "${service}", and no plugin says that it provides it`
      if (undeclared.includes(service) && required.includes(specifier))
        doubts.push(problem('service-unmet', { message, position }))
    }
    for (const service of provides) {
      const message = `${specifier} provides the service "${service}", and so does another plugin`
      if (provided.has(service)) doubts.push(problem('service-duplicate', { message, position }))
      provided.add(service)
    }
  }
  return doubts
}

const isOfService = ({ code }: Problem): boolean => code.startsWith('service-')
const asWarning = (found: Problem): Problem => ({ ...found, severity: 'warning' })
