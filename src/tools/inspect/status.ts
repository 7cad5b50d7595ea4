import type { Invocation } from '../../app/invocation.ts'
import { STATUS } from '../../boot/exit.ts'
import type { EnvSummary } from '../../env/declarations/field.ts'
import type { EnvOrigin } from '../../env/layers/layers.ts'
import { count, displayPath, formatPosition, formatProblem } from '../../report/line.ts'
import { isFatal } from '../../report/problem.ts'
import { type Cell, printJson, printTable, type Tone, toned } from './output.ts'
import { findForTool, findInFiles, snapshotOf } from './resolve.ts'
import {
  NO_PROJECT,
  type Requirement,
  type Snapshot,
  type Tier,
  type Variable,
} from './snapshot.ts'
import { bestEntries, treeRows } from './tree.ts'

const LAYER_NAMES: Record<string, string> = { launch: 'shell', override: 'command line' }

/** It exits 0 whatever it finds. Only `check` gives a verdict. */
export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc } = invocation
  const snapshot = await snapshotOf(app, () =>
    args.flags.fast ? findInFiles(app) : findForTool(invocation),
  )
  if (args.flags.json) printJson(proc.stdout, snapshot)
  else printStatus(proc.stdout, app.name, snapshot)
  return STATUS.done
}

function printStatus(stream: NodeJS.WriteStream, binName: string, snapshot: Snapshot): void {
  const { entries, from } = bestEntries(snapshot)
  const sections = {
    [`Entries, ${from}`]: treeRows(entries, stream.isTTY),
    Variables: snapshot.environment.value!.variables.map(variableRow),
    Problems: snapshot.problems.map((problem) => [
      toned(isFatal(problem) ? 'red' : 'yellow', formatProblem(binName, problem)),
    ]),
  }
  printTable(stream, overviewRows(snapshot))
  for (const [title, rows] of Object.entries(sections))
    if (rows.length > 0) printTable(stream, [[], [toned('bold', title)], ...rows])
}

/** One row for each tier. */
export function overviewRows(snapshot: Snapshot): Cell[][] {
  const { project, git, runtime, config, plugins, environment, declarations } = snapshot
  const { lastBoot, app, problems } = snapshot
  const rows: Cell[][] = []
  function add<T>(label: string, tier: Tier<T>, describe: (value: T) => string, tone?: Tone): void {
    if (tier === NO_PROJECT) return
    const suffix = tier.status === 'cached' ? ' (cached)' : ''
    const cell =
      'reason' in tier ? toned('dim', tier.reason) : toned(tone, describe(tier.value) + suffix)
    rows.push([toned('bold', label), cell])
  }

  add('project', project, ({ name, version, root }) =>
    [name?.value, version?.value, name && 'in', root].filter(Boolean).join(' '),
  )
  add('git', git, ({ branch, commit, dirty }) => {
    return `${branch ?? `detached at ${commit!.slice(0, 7)}`}, ${dirty ? 'dirty' : 'clean'}`
  })
  add('runtime', runtime, (requirements) => requirements.map(requirementText).join(', '))
  if (project.value!.scripts.length > 0)
    add('scripts', project, ({ scripts }) => scripts.map(({ name }) => name).join(', '))
  add('config', config, ({ files, entries }) => {
    return `${files.map(displayPath).join(', ')}: ${count(entries.length, 'entry', 'entries')}`
  })
  const imported = plugins.value?.entries.filter(({ injects }) => injects).length
  add('plugins', plugins, () => `${imported} imported`)
  add('variables', environment, ({ variables, mode }) => {
    return `${variables.filter(({ origin }) => origin).length} set${mode ? `, in mode ${mode}` : ''}`
  })
  add('declared', declarations, () => summaryText(environment.value!.summary!))
  const [outcome, tone] = lastBoot.value?.ok ? ['ok'] : ['failed', 'red' as const]
  add('last start', lastBoot, ({ ms, at }) => `${outcome} in ${ms} ms, at ${at}`, tone)
  add('app', app, ({ state, url, pid }) => `${state} at ${url}, process ${pid}`)
  const health = problems.some(isFatal) ? 'red' : problems.length > 0 ? 'yellow' : 'green'
  const counts = countProblems(problems).join(', ') || 'none'
  return [...rows, [toned('bold', 'problems'), toned(health, counts)]]
}

function summaryText({ total, configured, defaulted }: EnvSummary): string {
  const unset = total - configured.length - defaulted.length
  if (total === 0) return 'none'
  const text = `${total}: ${configured.length} configured, ${defaulted.length} defaulted`
  return unset > 0 ? `${text}, ${unset} not set` : text
}

function requirementText({ name, installed, wanted, satisfied }: Requirement): string {
  const text = `${name} ${installed?.value ?? 'not found'}`
  if (!wanted) return text
  return satisfied === false ? `${text} (not ${wanted.value})` : `${text} (${wanted.value})`
}

export function countProblems(problems: Snapshot['problems']): string[] {
  const errors = problems.filter(isFatal).length
  const warnings = problems.length - errors
  const parts = []
  if (errors > 0) parts.push(count(errors, 'error'))
  if (warnings > 0) parts.push(count(warnings, 'warning'))
  return parts
}

/** The value comes last, since it may be of any length. */
export function variableRow({ name, value, secret, origin }: Variable): Cell[] {
  if (!origin) return [toned('bold', name), toned('dim', 'not set')]
  const whyAbsent =
    secret === undefined ? '(withheld: may be a secret)' : '(needs the declarations)'
  return [
    toned('bold', name),
    toned('cyan', originText(origin)),
    value === '' ? toned('dim', '(empty)') : (value ?? toned('dim', whyAbsent)),
  ]
}

export function originText({ layer, file, line }: EnvOrigin): string {
  if (file === undefined) return LAYER_NAMES[layer] ?? layer
  return (layer === 'default' ? 'default in ' : '') + formatPosition({ file, line })
}
