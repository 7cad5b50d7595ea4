import type { Invocation } from '../../app/invocation.ts'
import { STATUS } from '../../boot/exit.ts'
import { undeclaredServices } from '../../diagnose/rules/services.ts'
import { count } from '../../report/line.ts'
import { isFatal } from '../../report/problem.ts'
import { printJson, printTable, toned } from '../inspect/output.ts'
import { describeApp, findForTool } from '../inspect/resolve.ts'
import { countProblems } from '../inspect/status.ts'

export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  const { boot, json } = args.flags
  const options = { kind: boot ? 'boot' : 'check', output: json ? 'stderr' : 'stdout' } as const
  const found = await findForTool(invocation, options)
  const { version, problems, plugins, lastBoot } = await describeApp(app, found)
  const ok = !problems.some(isFatal)
  const booted = lastBoot.status === 'resolved'

  // Only a start can show who provides these services, and whether these entries are enabled.
  const unstarted = booted ? [] : (plugins.value?.entries ?? [])
  const services = undeclaredServices(unstarted)
  // An entry that may be disabled has no injects, not even an empty list.
  const entries = unstarted
    .filter(({ state, injects }) => state === 'unknown' && !injects)
    .map(({ specifier }) => specifier)

  if (json) {
    printJson(proc.stdout, { version, ok, booted, problems, unknown: { services, entries } })
  } else {
    exit.reporter.problems(problems)
    const facts = countProblems(problems)
    const done = booted ? `started in ${lastBoot.value.ms} ms` : 'checked, none started'
    if (ok) facts.unshift(`${count(plugins.value!.entries.length, 'entry', 'entries')} ${done}`)
    const questions: string[] = []
    if (services.length > 0) questions.push(`who provides "${services.join('", "')}"`)
    if (entries.length > 0) questions.push(`whether these are enabled: ${entries.join(', ')}`)
    printTable(proc.stdout, [
      [ok ? toned('green', 'ok') : toned('red', 'failed'), facts.join(', ')],
      ...questions.map((text) => [toned('yellow', 'unknown'), `${text}; "check --boot" finds out`]),
    ])
  }
  return ok ? STATUS.done : STATUS.failure
}
