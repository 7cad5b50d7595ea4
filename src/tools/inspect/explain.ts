import type { Invocation } from '../../app/invocation.ts'
import { STATUS } from '../../boot/exit.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { didYouMean } from '../../report/suggest.ts'
import { type Cell, printJson, printTable, toned } from './output.ts'
import { describeApp, type Description, findForTool } from './resolve.ts'
import { SNAPSHOT_VERSION, type Variable } from './snapshot.ts'
import { originText, variableRow } from './status.ts'

/** The problems that bear on a value, or on whether it could be found out. */
const RELEVANT_CODE = /^(?:env-|config-missing$|check-cut-short$|uncaught$)/

export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  const [query = ''] = args.words
  const found = await findForTool(invocation, { kind: 'declarations' })
  const showsUndeclared = query !== '' && query !== '*'
  const snapshot = await describeApp(app, { ...found, showsUndeclared })
  exit.reporter.problems(snapshot.problems.filter(({ code }) => RELEVANT_CODE.test(code)))
  const answer = explain(snapshot, query)
  if ('code' in answer) throw exit.reporter.error([answer])
  if (args.flags.json) printJson(proc.stdout, answer)
  else printTable(proc.stdout, answer.variables.flatMap(rowsOf))
  return STATUS.done
}

/** The variable of that name, or else all that start with it. A final `*` asks for the latter. */
export function explain(
  { environment }: Description,
  query = '',
): { version: number; mode?: string; variables: Variable[] } | Problem {
  const { mode, variables: all } = environment.value!
  const exact = all.filter(({ name }) => name === query)
  const variables =
    exact.length > 0 ? exact : all.filter(({ name }) => name.startsWith(query.replace(/\*$/, '')))
  if (variables.length > 0 || query === '') return { version: SNAPSHOT_VERSION, mode, variables }
  // Someone may paste a whole assignment.
  const name = query.split('=', 1)[0]!.slice(0, 100)
  const names = all.map((variable) => variable.name)
  return problem('variable-unknown', {
    message: `no file or declaration has a variable "${name}", or one with that prefix`,
    hint: didYouMean(name, names) ?? 'a variable that only the shell sets is never shown',
  })
}

function rowsOf(variable: Variable): Cell[][] {
  const details = variable.shadowed.map((one) => ['  shadows', originText(one), one.value ?? ''])
  if (variable.description) details.push([`  ${variable.description}`])
  return [variableRow(variable), ...details.map((row) => row.map((text) => toned('dim', text)))]
}
