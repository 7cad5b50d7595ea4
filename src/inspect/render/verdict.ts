import { isFatal } from '../../report/problem.ts'
import type { Snapshot } from '../snapshot.ts'
import type { Verdict } from '../verdict.ts'
import { type Cell, count, type Table, toned } from './style.ts'

export function tally(problems: Snapshot['problems']): string[] {
  const errors = problems.filter(isFatal).length
  const warnings = problems.length - errors
  return [errors && count(errors, 'error'), warnings && count(warnings, 'warning')].filter((part) => part !== 0)
}

/** The problems themselves go to stderr, in the lines that `run` would print. */
export function renderVerdict({ ok, booted, problems, unknown }: Verdict, { plugins, lastBoot }: Snapshot, table: Table): string {
  const done = (): string =>
    `${count(plugins.value!.entries.length, 'entry', 'entries')} ${booted ? `booted in ${lastBoot.value!.ms} ms` : 'checked, none started'}`
  const rows: Cell[][] = [[ok ? toned('green', 'ok') : toned('red', 'failed'), [...ok ? [done()] : [], ...tally(problems)].join(', ')]]
  const note = (text: string): number => rows.push([toned('yellow', 'unknown'), `${text}; "check --boot" finds out`])
  if (unknown.services.length > 0) note(`who provides ${unknown.services.map((service) => `"${service}"`).join(', ')}`)
  if (unknown.entries.length > 0) note(`whether these are enabled: ${unknown.entries.join(', ')}`)
  return table(rows)
}
