// Docker and Kubernetes mount a secret as a file, and name that file in `NAME_FILE`.

import { dirname, resolve } from 'node:path'
import { displayPath } from '../../report/line.ts'
import { problem } from '../../report/problem.ts'
import { expandHome } from '../../system/folders.ts'
import { isGarbled, readFileWithin, SAVE_AS_UTF8, toText } from '../../system/read.ts'
import { secretFileNames } from '../declarations/field.ts'
import type { Rules } from '../declarations/validate.ts'
import type { DotenvProblem } from '../dotenv/parse.ts'
import { type EnvLayer, type EnvVariable, originPosition, type ResolvedEnv } from './layers.ts'

/** Linux starts no program with a larger variable. */
const MAX_BYTES = 128 << 10

/** A file's value, and the index of the layer that it lies just above. */
export type SecretFile = [above: number, layer: EnvLayer]

export function readSecretFiles(
  layers: readonly EnvLayer[],
  { variables }: ResolvedEnv,
  { fields, cwd, given: folders }: Rules,
): { files: SecretFile[]; tried: string[]; problems: DotenvProblem[] } {
  const rankOf = (variable: EnvVariable | undefined): number =>
    layers.findLastIndex(
      ({ name, file }) => name === variable?.origin.layer && file === variable.origin.file,
    )
  const files: SecretFile[] = []
  const tried: string[] = []
  const problems: DotenvProblem[] = []
  for (const pointer of secretFileNames(fields)) {
    const name = pointer.slice(0, -'_FILE'.length)
    const [given, direct] = [variables[pointer], variables[name]]
    if (!given?.value.trim() || (direct?.value.trim() && rankOf(direct) >= rankOf(given))) continue
    const { origin } = given
    const file = resolve(origin.file ? dirname(origin.file) : cwd, expandHome(given.value, folders))
    tried.push(file)
    const read = readSecret(file)
    if ('text' in read) {
      const layer = { name: origin.layer, file, values: { [name]: read.text } }
      files.push([Math.max(rankOf(given), rankOf(direct)), layer])
    } else {
      // A value that is no path may be the secret itself.
      const shown = /[/\\.]/.test(given.value) ? displayPath(file) : 'the file that it names'
      const message = `${pointer} cannot give ${name} its value: ${shown} ${read.reason}`
      const position = originPosition(origin)
      const fault = problem('env-secret-file', { message, position, variable: name })
      problems.push({ ...fault, affects: [name] })
    }
  }
  return { files, tried, problems }
}

export function withSecretFiles(
  layers: readonly EnvLayer[],
  files: readonly SecretFile[],
): EnvLayer[] {
  const above = (index: number): EnvLayer[] =>
    files.flatMap(([rank, layer]) => (rank === index ? [layer] : []))
  return [...above(-1), ...layers.flatMap((layer, index) => [layer, ...above(index)])]
}

function readSecret(file: string): { text: string } | { reason: string } {
  const read = readFileWithin(file, MAX_BYTES)
  if ('failure' in read) return read
  const text = toText(read.bytes)
  if (isGarbled(text)) return { reason: `is not text; ${SAVE_AS_UTF8}` }
  // `echo` and editors end the file with a line end, which is no part of the secret.
  return text.trim() ? { text: text.replace(/\r?\n$/, '') } : { reason: 'is empty' }
}
