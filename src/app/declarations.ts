// Finds and imports the `cordis.env.*` files of an app and of its bundles.

import { statSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { bundlesOf } from '../config/patches/reader.ts'
import { wayOutOf } from '../config/source.ts'
import type { EnvDeclarations } from '../env/declarations/define.ts'
import type { DeclaredIn } from '../env/declarations/field.ts'
import { describeCause, describeThrow, stackPositions } from '../report/cause.ts'
import { problem, type Problem, withHint } from '../report/problem.ts'
import { isPresent } from '../system/folders.ts'
import { importRemedy, syntaxSite } from '../system/import-error.ts'
import { type Stall, stallOf, waitFor } from '../system/wait.ts'
import { type App, treeOf } from './app.ts'

type DeclarationFile = DeclaredIn & { isDisabled?: boolean }

/** The files that declare an app's variables. Earlier ones win, and the bin's own come first. */
function presentDeclarationFiles(app: App): DeclarationFile[] {
  const own = app.declarationFiles.filter(isPresent).slice(0, 1)
  const ofBundles = bundlesOf(treeOf(app)).flatMap(
    ({ name, folder, isDisabled, place: { patchOrigin } }) => {
      const file = folder && join(folder, 'cordis.env.mjs')
      const wayOut = wayOutOf(app, patchOrigin, ['disable', patchOrigin!.bundle ?? name])
      return file && isPresent(file) ? [{ file, wayOut, isDisabled }] : []
    },
  )
  return [...own.map((file) => ({ file })), ...ofBundles]
}

export function declaringFilesOf(app: App): string[] {
  return presentDeclarationFiles(app).map(({ file }) => file)
}

/** Runs the `cordis.env.*` of the app and its bundles, afresh if they have changed. Never rejects. */
export async function importDeclarations(
  app: App,
  load = importAfresh,
): Promise<{ declarations?: EnvDeclarations; problem?: Problem }> {
  const { timeout } = app.settings
  let { declarations } = app
  for (const declaredIn of presentDeclarationFiles(app)) {
    const { file } = declaredIn
    const importing = importFile(file, load).catch((cause: unknown) => failedImport(file, cause))
    const end = await waitFor(importing, timeout)
    const found = end === 'done' ? await importing : unfinishedImport(file, stallOf(end, timeout))
    if (!('code' in found)) declarations = merged(declarations, found, declaredIn)
    else if (!declaredIn.isDisabled) return { problem: withHint(found, declaredIn.wayOut) }
  }
  return { declarations }
}

/** A config or a bundle may declare more variables, for plugins that the bin does not know. */
function merged(
  own: EnvDeclarations | undefined,
  more: EnvDeclarations,
  { isDisabled, ...declaredIn }: DeclarationFile,
): EnvDeclarations {
  const added = Object.entries(more.variables).map(([name, field]) => [
    name,
    { ...field, declaredIn, ...(isDisabled && { required: false, lenient: true }) },
  ])
  const variables = { ...Object.fromEntries(added), ...own?.variables }
  const checksums = { ...more.checksums, ...own?.checksums }
  const prefixes = [own?.prefix, ...(own?.otherPrefixes ?? []), more.prefix]
  const [prefix, ...otherPrefixes] = prefixes.filter((given) => given !== undefined)
  return { ...more, prefix, otherPrefixes, variables, checksums }
}

/** Node caches a module by its URL, so the query changes whenever the file does. */
function importAfresh(url: string): Promise<unknown> {
  const { ino, size, ctimeMs } = statSync(new URL(url))
  return import(`${url}?${ino}-${size}-${Math.trunc(ctimeMs * 1000)}`)
}

async function importFile(
  file: string,
  load: typeof importAfresh,
): Promise<EnvDeclarations | Problem> {
  const { default: exported } = Object(await load(pathToFileURL(file).href))
  // Compiled to CommonJS, the default export sits one level down.
  const declarations = [exported, exported?.default].find((value) => value?.cordisEnv === 1)
  if (declarations) {
    // Another version of this package may have made them, so they get this version's code.
    const { defineEnv } = await import('../env/declarations/define.ts')
    const { prefix, variables, checksums } = declarations
    return defineEnv({ prefix, variables, checksums })
  }
  const hint = 'write "export default defineEnv({ … })"'
  const message = 'exports no declarations'
  return problem('env-declarations-invalid', { message, hint, position: { file } })
}

function unfinishedImport(file: string, { text, hint }: Stall): Problem {
  const message = `the declarations did not finish importing${text}`
  return problem('env-declarations-failed', { message, hint, position: { file } })
}

function failedImport(file: string, cause: unknown): Problem {
  // Point at the line in this file, even where `defineEnv` or a library threw.
  const site =
    stackPositions(cause).find((frame) => frame.file === file) ??
    syntaxSite(pathToFileURL(file).href, cause)
  const message = `the declarations failed to load: ${site ? describeCause(cause) : describeThrow(cause)}`
  return problem('env-declarations-failed', {
    message,
    ...importRemedy(cause),
    position: site ?? { file },
    cause,
  })
}
