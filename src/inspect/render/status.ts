import type { EnvSummary } from '../../env/validate.ts'
import { displayPath, formatProblem, isFatal } from '../../report/problem.ts'
import type { Requirement, Snapshot, Tier } from '../snapshot.ts'
import { type Cell, count, type Table, type Tone, toned } from './style.ts'
import { bestEntries, treeRows } from './tree.ts'
import { variableRow } from './variables.ts'
import { tally } from './verdict.ts'

/** One row for each tier. */
export function overviewRows(snapshot: Snapshot): Cell[][] {
  const { project, git, runtime, config, plugins, environment, declarations, lastBoot, app, problems } = snapshot
  const { mode, variables, summary } = environment.value!
  const health = problems.some(isFatal) ? 'red' : problems.length > 0 ? 'yellow' : 'green'
  const scripts = project.value!.scripts.map(({ name }) => name)
  return [
    row('project', project, ({ name, version, root }) => [name?.value, version?.value, name && 'in', root].filter(Boolean).join(' ')),
    row('git', git, ({ branch, commit, dirty }) => `${branch ?? `detached at ${commit!.slice(0, 7)}`}, ${dirty ? 'dirty' : 'clean'}`),
    row('runtime', runtime, (requirements) => requirements.map(requirementText).join(', ')),
    ...scripts.length > 0 ? [row('scripts', project, () => scripts.join(', '))] : [],
    row('config', config, ({ files, entries }) => `${files.map(displayPath).join(', ')}: ${count(entries.length, 'entry', 'entries')}`),
    row('plugins', plugins, ({ entries }) => `${entries.filter(({ injects }) => injects).length} imported`),
    row('variables', environment, () => `${variables.filter(({ origin }) => origin).length} set${mode ? `, in mode ${mode}` : ''}`),
    row('declared', declarations, () => summaryText(summary!)),
    row('last boot', lastBoot, ({ ok, ms, at }) => `${ok ? 'ok' : 'failed'} in ${ms} ms, at ${at}`, lastBoot.value?.ok ? undefined : 'red'),
    row('app', app, ({ state, url, pid }) => `${state} at ${url}, process ${pid}`),
    [toned('bold', 'problems'), toned(health, tally(problems).join(', ') || 'none')],
  ]
}

export function renderStatus(binName: string, snapshot: Snapshot, table: Table): string {
  const { entries, from } = bestEntries(snapshot)
  const section = (title: string, rows: Cell[][]): string => rows.length > 0 ? `\n${table([[toned('bold', title)], ...rows])}` : ''
  const problems = snapshot.problems.map((problem) => [toned(isFatal(problem) ? 'red' : 'yellow', formatProblem(binName, problem))])
  return table(overviewRows(snapshot))
    + section(`Entries, ${from}`, treeRows(entries))
    + section('Variables', snapshot.environment.value!.variables.map(variableRow))
    + section('Problems', problems)
}

function row<T>(label: string, tier: Tier<T>, describe: (value: T) => string, tone?: Tone): Cell[] {
  if (tier.status === 'unavailable') return [toned('bold', label), toned('dim', tier.reason)]
  return [toned('bold', label), toned(tone, describe(tier.value) + (tier.status === 'cached' ? ' (cached)' : ''))]
}

function summaryText({ total, configured, defaulted }: EnvSummary): string {
  const unset = total - configured.length - defaulted.length
  return total === 0 ? 'none' : `${total}: ${configured.length} configured, ${defaulted.length} defaulted${unset > 0 ? `, ${unset} not set` : ''}`
}

function requirementText({ name, installed, wanted, satisfied }: Requirement): string {
  return `${name} ${installed?.value ?? 'not found'}${wanted ? ` (${satisfied === false ? 'not ' : ''}${wanted.value})` : ''}`
}
