import { declarationsOf, type Invocation } from '../../../app/invocation.ts'
import { guardStdout } from '../../../app/stdout-guard.ts'
import { STATUS } from '../../../boot/exit.ts'
import { type DeclarationFormat, renderDeclarations } from '../../../env/declarations/render.ts'
import { problem } from '../../../report/problem.ts'
import { renderConfigSchema } from '../render/config-schema.ts'
import { describeApp } from '../resolve.ts'
import { toJson, workerFor } from './common.ts'

export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  if (args.flags.format === 'config') return printConfigSchema(invocation)
  // What the declarations print must not end up in the output.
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

/** The schema helps to fix a config, so it is printed whatever problems there are. */
async function printConfigSchema(invocation: Invocation): Promise<number> {
  const { app, proc, exit } = invocation
  const found = await workerFor(invocation, { withTree: true })()
  const { problems } = await describeApp(app, found)
  exit.reporter.problems(problems.map((one) => ({ ...one, severity: 'warning' })))
  proc.stdout.write(toJson(renderConfigSchema(found.tree ?? [])))
  return STATUS.done
}
