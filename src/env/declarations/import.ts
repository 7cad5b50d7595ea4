import { statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { describeCause, describeThrow, sitesOf } from '../../report/cause.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { isPresent } from '../../system/folders.ts'
import { importRemedy, syntaxSite } from '../../system/import-error.ts'
import { stallOf, waitFor } from '../../system/wait.ts'
import type { EnvDeclarations } from './define.ts'

/** The first of these that exists holds the declarations of a config. */
export function declarationFilesOf(config: string): string[] {
  return ['mjs', 'js', 'ts'].map((extension) => join(dirname(config), `cordis.env.${extension}`))
}

/** Both are absent if the app has no declarations. */
export interface ImportedDeclarations {
  declarations?: EnvDeclarations
  problem?: Problem
}

interface Source {
  config: string
  declarationFiles: readonly string[]
  declarations?: EnvDeclarations
}

/** Runs the app's `cordis.env.*`, afresh if it has changed. Never rejects. */
export async function importDeclarations(
  app: Source,
  timeout: number,
  load = importAfresh,
): Promise<ImportedDeclarations> {
  const file = app.declarationFiles.find(isPresent)
  if (file === undefined) return { declarations: app.declarations }
  const importing = importFile(file, load).catch((cause: unknown) => ({
    problem: failedImport(file, cause),
  }))
  const end = await waitFor(importing, timeout)
  if (end === 'done') return withOwn(await importing, app.declarations)
  const { text, hint } = stallOf(end, timeout)
  const message = `the cordis.env file beside the config did not finish importing${text}`
  const position = { file: app.config }
  return { problem: problem('env-declarations-failed', { message, hint, position }) }
}

/** A config may declare more variables, for plugins that the bin does not know. */
function withOwn(imported: ImportedDeclarations, own?: EnvDeclarations): ImportedDeclarations {
  const { declarations: found } = imported
  if (!found || !own) return imported
  const variables = { ...found.variables, ...own.variables }
  const checksums = { ...found.checksums, ...own.checksums }
  const [prefix, otherPrefix] = [own.prefix, found.prefix].filter(Boolean)
  return { declarations: { ...own, prefix, otherPrefix, variables, checksums } }
}

function importAfresh(url: string): Promise<unknown> {
  const { ino, size, ctimeMs } = statSync(new URL(url))
  return import(`${url}?${ino}-${size}-${Math.trunc(ctimeMs * 1000)}`)
}

async function importFile(file: string, load: typeof importAfresh): Promise<ImportedDeclarations> {
  const { default: exported } = Object(await load(pathToFileURL(file).href))
  // Compiled to CommonJS, the default export sits one level down.
  const declarations = [exported, exported?.default].find((value) => value?.cordisEnv === 1)
  if (declarations) return { declarations }
  const hint = 'write "export default defineEnv({ … })"'
  const message = 'exports no declarations'
  return { problem: problem('env-declarations-invalid', { message, hint, position: { file } }) }
}

function failedImport(file: string, cause: unknown): Problem {
  // The frame in the file itself is the place, even where `defineEnv` or a library threw.
  const site =
    sitesOf(cause).find((frame) => frame.file === file) ??
    syntaxSite(pathToFileURL(file).href, cause)
  const message = `the declarations failed to load: ${site ? describeCause(cause) : describeThrow(cause)}`
  return problem('env-declarations-failed', {
    message,
    ...importRemedy(cause),
    position: site ?? { file },
    cause,
  })
}
