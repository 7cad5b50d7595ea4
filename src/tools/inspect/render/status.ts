// The summaries of a snapshot: for `status`, for the banner of `enter`, and for `check`.

import { basename } from 'node:path'
import type { EnvSummary } from '../../../env/declarations/validate.ts'
import type { Settings } from '../../../env/settings.ts'
import { count, displayPath, formatProblem } from '../../../report/line.ts'
import { isFatal } from '../../../report/problem.ts'
import type { Environment } from '../../../system/folders.ts'
import type { Verdict } from '../answers.ts'
import { NO_PROJECT, type Requirement, type Snapshot, type Tier } from '../snapshot.ts'
import { type Cell, type Table, tableFor, type Tone, toned } from './table.ts'
import { bestEntries, treeRows } from './tree.ts'
import { variableRow } from './variables.ts'

/** One row for each tier. */
export function overviewRows(snapshot: Snapshot): Cell[][] {
  const { project, git, runtime, config, plugins, environment, declarations } = snapshot
  const { lastBoot, app, problems } = snapshot
  const { mode, variables, summary } = environment.value!
  const health = problems.some(isFatal) ? 'red' : problems.length > 0 ? 'yellow' : 'green'
  const scripts = project.value!.scripts.map(({ name }) => name)
  return [
    row('project', project, ({ name, version, root }) =>
      [name?.value, version?.value, name && 'in', root].filter(Boolean).join(' '),
    ),
    row(
      'git',
      git,
      ({ branch, commit, dirty }) =>
        `${branch ?? `detached at ${commit!.slice(0, 7)}`}, ${dirty ? 'dirty' : 'clean'}`,
    ),
    row('runtime', runtime, (requirements) => requirements.map(requirementText).join(', ')),
    ...(scripts.length > 0 ? [row('scripts', project, () => scripts.join(', '))] : []),
    row(
      'config',
      config,
      ({ files, entries }) =>
        `${files.map(displayPath).join(', ')}: ${count(entries.length, 'entry', 'entries')}`,
    ),
    row(
      'plugins',
      plugins,
      ({ entries }) => `${entries.filter(({ injects }) => injects).length} imported`,
    ),
    row(
      'variables',
      environment,
      () =>
        `${variables.filter(({ origin }) => origin).length} set${mode ? `, in mode ${mode}` : ''}`,
    ),
    row('declared', declarations, () => summaryText(summary!)),
    row(
      'last boot',
      lastBoot,
      ({ ok, ms, at }) => `${ok ? 'ok' : 'failed'} in ${ms} ms, at ${at}`,
      lastBoot.value?.ok ? undefined : 'red',
    ),
    row('app', app, ({ state, url, pid }) => `${state} at ${url}, process ${pid}`),
    [toned('bold', 'problems'), toned(health, countProblems(problems).join(', ') || 'none')],
  ].filter((cells) => cells.length > 0)
}

export function renderStatus(binName: string, snapshot: Snapshot, table: Table): string {
  const { entries, from } = bestEntries(snapshot)
  const section = (title: string, rows: Cell[][]): string =>
    rows.length > 0 ? `\n${table([[toned('bold', title)], ...rows])}` : ''
  const problems = snapshot.problems.map((problem) => [
    toned(isFatal(problem) ? 'red' : 'yellow', formatProblem(binName, problem)),
  ])
  return (
    table(overviewRows(snapshot)) +
    section(`Entries, ${from}`, treeRows(entries, table.isTerminal)) +
    section('Variables', snapshot.environment.value!.variables.map(variableRow)) +
    section('Problems', problems)
  )
}

function row<T>(label: string, tier: Tier<T>, describe: (value: T) => string, tone?: Tone): Cell[] {
  if (tier === NO_PROJECT) return []
  if (tier.status === 'unavailable') return [toned('bold', label), toned('dim', tier.reason)]
  return [
    toned('bold', label),
    toned(tone, describe(tier.value) + (tier.status === 'cached' ? ' (cached)' : '')),
  ]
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

export function renderBanner(
  snapshot: Snapshot,
  wanted: Settings['banner'],
  stream: { isTTY?: boolean },
  env: Environment,
): string {
  const isCi = !/^(?:|0|false)$/i.test(env.CI ?? '')
  if (wanted === 'off' || isCi) return ''
  const table = tableFor(stream, env)
  if (wanted === 'full' || (wanted === 'auto' && stream.isTTY)) return table(overviewRows(snapshot))
  const { project, git, config, lastBoot, app, problems } = snapshot
  const { name, version, root } = project.value!
  const facts = [
    git.value?.branch && git.value.branch + (git.value.dirty ? ' (dirty)' : ''),
    config.value && count(config.value.entries.length, 'entry', 'entries'),
    lastBoot.value?.ok === false && 'last boot failed',
    app.value && `${app.value.state} at ${app.value.url}`,
    ...countProblems(problems),
  ]
  return table([
    [
      toned('bold', [name?.value ?? basename(root), version?.value].filter(Boolean).join(' ')),
      facts.filter(Boolean).join(', '),
    ],
  ])
}

function countProblems(problems: Snapshot['problems']): string[] {
  const errors = problems.filter(isFatal).length
  const warnings = problems.length - errors
  const parts = []
  if (errors > 0) parts.push(count(errors, 'error'))
  if (warnings > 0) parts.push(count(warnings, 'warning'))
  return parts
}

/** The problems themselves go to stderr, in the lines that `run` would print. */
export function renderVerdict(
  { ok, booted, problems, unknown }: Verdict,
  { plugins, lastBoot }: Pick<Snapshot, 'plugins' | 'lastBoot'>,
  table: Table,
): string {
  const facts = countProblems(problems)
  if (ok) {
    const entries = count(plugins.value!.entries.length, 'entry', 'entries')
    const done = booted ? `booted in ${lastBoot.value!.ms} ms` : 'checked, none started'
    facts.unshift(`${entries} ${done}`)
  }
  const rows = [[ok ? toned('green', 'ok') : toned('red', 'failed'), facts.join(', ')]]
  const unknownRow = (text: string): Cell[] => [
    toned('yellow', 'unknown'),
    `${text}; "check --boot" finds out`,
  ]
  const services = unknown.services.map((service) => `"${service}"`).join(', ')
  if (services) rows.push(unknownRow(`who provides ${services}`))
  if (unknown.entries.length > 0)
    rows.push(unknownRow(`whether these are enabled: ${unknown.entries.join(', ')}`))
  return table(rows)
}
