import type { App } from '../bin/app.ts'
import { STATUS } from '../bin/exit.ts'
import { appOf, declarationsOf, fullResolver, type Invocation, toJson } from '../bin/invocation.ts'
import { guardStdout } from '../bin/stdout-guard.ts'
import { type DeclarationFormat, renderDeclarations } from '../env/declarations/render.ts'
import { renderConfigSchema } from './inspect/render/config-schema.ts'

export async function run(invocation: Invocation): Promise<number> {
  const { args, proc, exit } = invocation
  const app = appOf(invocation)
  if (args.flags.format === 'config') return printConfigSchema(invocation, app)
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

/** A plugin that does not import only lacks its part, since the schema helps to fix a config. */
async function printConfigSchema(invocation: Invocation, app: App): Promise<number> {
  const { tree, problems } = await fullResolver(invocation, app, { withTree: true })()
  const warnings = problems.map((problem) => ({ ...problem, severity: 'warning' as const }))
  invocation.exit.reporter.problems(warnings)
  invocation.proc.stdout.write(toJson(renderConfigSchema(tree?.value?.entries ?? [])))
  return STATUS.done
}
