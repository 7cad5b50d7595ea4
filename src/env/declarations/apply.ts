// All that declarations add to the layered environment: validation, secrets' files and checksums.

import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { describeCause } from '../../report/cause.ts'
import { displayPath } from '../../report/line.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { isGarbled, readFileWithin, SAVE_AS_UTF8, toText } from '../../system/read.ts'
import { checksumValues } from '../checksums.ts'
import {
  absolutePathIn,
  type EnvLayer,
  type EnvVariable,
  originPosition,
  type ResolvedEnv,
} from '../layers/layers.ts'
import { type LoadedEnv, secretFileNames } from '../loaded.ts'
import type { findFiles } from './glob.cjs'
import { resolveDeclared, type Rules } from './validate.ts'

/** Linux starts no program with a larger variable. */
const MAX_SECRET_BYTES = 128 << 10

interface Context extends Rules {
  declarations: {
    checksums: Readonly<Record<string, readonly string[]>>
    findFiles: typeof findFiles
  }
  configDir: string
  mode: string | undefined
  stateDirOf: (env: ResolvedEnv) => string
}

export type Applied = ResolvedEnv & Pick<LoadedEnv, 'declared' | 'secretFiles' | 'checksums'>

/** Adds a layer to `layers` for each secret's file, and one for the checksums. */
export function applyDeclarations(layers: EnvLayer[], context: Context): Applied {
  const problems: Problem[] = []
  // These values say where the secrets' files and the stored checksums are.
  let env = resolveDeclared(layers, context)
  const secretFiles = addSecretFiles(layers, env, context, problems)
  const checksums = computeChecksums(context, problems)
  // Other values may refer to a secret or a checksum, so an app that has either is merged again.
  if (secretFiles.length > 0 || Object.keys(checksums).length > 0) {
    const owner = { stateDir: context.stateDirOf(env), mode: context.mode, checksums }
    layers.push({ name: 'computed', values: checksumValues(owner) })
    env = resolveDeclared(layers, context)
  }
  return { ...env, problems: [...problems, ...env.problems], secretFiles, checksums }
}

/** Docker and Kubernetes mount a secret as a file, and name that file in `NAME_FILE`. */
function addSecretFiles(
  layers: EnvLayer[],
  env: ResolvedEnv,
  rules: Rules,
  problems: Problem[],
): string[] {
  const files: string[] = []
  const layerIndexOf = (variable: EnvVariable | undefined): number =>
    layers.findLastIndex(
      ({ name, file }) => name === variable?.origin.layer && file === variable.origin.file,
    )
  for (const pathName of secretFileNames(rules.fields, env)) {
    const name = pathName.slice(0, -'_FILE'.length)
    const [path, direct] = [env.variables[pathName]!, env.variables[name]]
    if (!path.value.trim()) continue
    // `NAME` itself wins from the same layer or a higher one, unless it is blank.
    if (direct?.value.trim() && layerIndexOf(direct) >= layerIndexOf(path)) continue

    const file = absolutePathIn(path, rules.cwd, rules.given)
    files.push(file)
    const read = readSecret(file)
    if ('text' in read) {
      const layer = { name: path.origin.layer, file, values: { [name]: read.text } }
      layers.splice(Math.max(layerIndexOf(path), layerIndexOf(direct)) + 1, 0, layer)
    } else {
      // A value that does not look like a path may be the secret itself.
      const shown = /[/\\.]/.test(path.value) ? displayPath(file) : 'the file that it names'
      const message = `${pathName} cannot give ${name} its value: ${shown} ${read.reason}`
      const position = originPosition(path.origin)
      problems.push(problem('env-secret-file', { message, position, variable: name }))
    }
  }
  return files
}

function readSecret(file: string): { text: string } | { reason: string } {
  const read = readFileWithin(file, MAX_SECRET_BYTES)
  if ('failure' in read) return read
  const text = toText(read.bytes)
  if (isGarbled(text)) return { reason: `is not text; ${SAVE_AS_UTF8}` }
  // `echo` and editors end the file with a line end, which is no part of the secret.
  return text.trim() ? { text: text.replace(/\r?\n$/, '') } : { reason: 'is empty' }
}

function computeChecksums(context: Context, problems: Problem[]): Record<string, string> {
  const { declarations } = context
  const checksums: Record<string, string> = {}
  for (const [name, globs] of Object.entries(declarations.checksums)) {
    try {
      const files = declarations.findFiles(globs, context.configDir)
      if (files.length === 0) {
        const message = `checksum "${name}" matches no file: ${globs.join(', ')}`
        const hint = `its globs start from ${context.configDir}`
        problems.push(problem('env-checksum-empty', { message, hint }))
      }
      checksums[name] = hashFiles(files, context.configDir)
    } catch (cause) {
      const message = `checksum "${name}" failed: ${describeCause(cause)}`
      problems.push(problem('env-checksum-failed', { message, cause }))
    }
  }
  return checksums
}

/** Hashes the files' names too. They are relative, so a moved project keeps its checksum. */
function hashFiles(files: readonly string[], base: string): string {
  const hash = process.getBuiltinModule('node:crypto').createHash('sha256')
  for (const file of files) {
    const bytes = readFileSync(resolve(base, file))
    hash.update(`${file}\0${bytes.length}\0`).update(bytes)
  }
  return hash.digest('hex')
}
