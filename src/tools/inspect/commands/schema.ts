import { declarationsOf, type Invocation } from '../../../app/invocation.ts'
import { guardStdout } from '../../../app/stdout-guard.ts'
import { STATUS } from '../../../boot/exit.ts'
import { type DeclarationFormat, renderDeclarations } from '../../../env/declarations/render.ts'
import { problem } from '../../../report/problem.ts'
import { renderConfigSchema } from '../render/config-schema.ts'
import { fullResolver, toJson } from './common.ts'

export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  if (args.flags.format === 'config') return printConfigSchema(invocation)
  // The declarations are code. What they print must not end up in the file that this output
  // becomes.
  const stdout = guardStdout(exit, proc)
  const declarations = await declarationsOf(app, exit)
  if (!declarations) {
    const missing = problem('env-declarations-missing', {
      message: 'does not exist',
      hint: 'create it, with "export default defineEnv({ … })"',
      position: { file: app.declarationFiles[0]! },
    })
    throw exit.reporter.error([missing])
  }
  stdout.write(
    renderDeclarations(declarations, (args.flags.format ?? 'json-schema') as DeclarationFormat),
  )
  return STATUS.done
}

/** A plugin that does not import only lacks its part, since the schema helps to fix a config. */
async function printConfigSchema(invocation: Invocation): Promise<number> {
  const { tree, problems } = await fullResolver(invocation, { withTree: true })()
  const warnings = problems.map((found) => ({ ...found, severity: 'warning' as const }))
  invocation.exit.reporter.problems(warnings)
  invocation.proc.stdout.write(toJson(renderConfigSchema(tree?.value?.entries ?? [])))
  return STATUS.done
}
