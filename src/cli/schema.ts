import { type DeclarationFormat, renderDeclarations } from '../env/declarations/render.ts'
import { STATUS } from '../process/exit.ts'
import { guardStdout } from '../process/stdout-guard.ts'
import { appOf, declarationsOf, type Invocation } from './invocation.ts'

export async function run(invocation: Invocation): Promise<number> {
  const { args, proc, exit } = invocation
  const app = appOf(invocation)
  // The declarations are code. What they print must not end up in the file that this output
  // becomes.
  const stdout = guardStdout(exit, proc)
  const declarations = await declarationsOf(app, exit)
  if (!declarations) {
    const position = { file: app.declarationFiles[0]! }
    const hint = 'create it, with "export default defineEnv({ … })"'
    throw exit.reporter.error([
      {
        code: 'env-declarations-missing',
        severity: 'error',
        message: 'does not exist',
        hint,
        position,
      },
    ])
  }
  stdout.write(
    renderDeclarations(declarations, (args.flags.format ?? 'json-schema') as DeclarationFormat),
  )
  return STATUS.done
}
