import { declarationPaths } from '../env/import-declarations.ts'
import { type DeclarationFormat, renderDeclarations } from '../env/render.ts'
import { configOf, envOptionsOf } from '../process/app-options.ts'
import type { Arguments } from '../process/arguments.ts'
import { STATUS } from '../process/exit.ts'
import { exitOf } from '../process/fail-loud.ts'
import { guardStdout } from '../process/stdout-guard.ts'
import { BootError } from '../report/boot-error.ts'
import { BIN_NAME } from './name.ts'

export async function run(args: Arguments, proc: NodeJS.Process): Promise<number> {
  const config = configOf(args)
  // The declarations are code, and what they print must not end up in the file that this output becomes.
  const stdout = guardStdout(exitOf(BIN_NAME, proc), proc)
  const { declarations } = await envOptionsOf(BIN_NAME, args, config)
  if (!declarations) {
    const position = { file: declarationPaths(config)[0]! }
    const hint = 'create it, with "export default defineEnv({ … })"'
    throw new BootError(BIN_NAME, [{ code: 'env-declarations-missing', severity: 'error', message: 'does not exist', hint, position }])
  }
  stdout.write(renderDeclarations(declarations, (args.flags.format ?? 'json-schema') as DeclarationFormat))
  return STATUS.done
}
