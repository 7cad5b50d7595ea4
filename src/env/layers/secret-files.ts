// Docker and Kubernetes mount a secret as a file, and name that file in `NAME_FILE`.

import { displayPath } from '../../report/line.ts'
import { problem } from '../../report/problem.ts'
import { isGarbled, readFileWithin, SAVE_AS_UTF8, toText } from '../../system/read.ts'
import { secretFileNames } from '../declarations/field.ts'
import type { Rules } from '../declarations/validate.ts'
import type { DotenvProblem } from '../dotenv/parse.ts'
import {
  absolutePathIn,
  type EnvLayer,
  type EnvVariable,
  originPosition,
  type ResolvedEnv,
} from './layers.ts'

/** Linux starts no program with a larger variable. */
const MAX_BYTES = 128 << 10

interface SecretFiles {
  /** The given layers, with one more for each file that was read. */
  layers: EnvLayer[]
  /** Every file that was named, whether or not it could be read. */
  files: string[]
  problems: DotenvProblem[]
}

/** The second argument is what the layers give before any secret's file is read. */
export function addSecretFiles(
  given: readonly EnvLayer[],
  { variables }: ResolvedEnv,
  rules: Rules,
): SecretFiles {
  const result: SecretFiles = { layers: [...given], files: [], problems: [] }
  const layerIndexOf = (variable: EnvVariable | undefined): number =>
    result.layers.findLastIndex(
      ({ name, file }) => name === variable?.origin.layer && file === variable.origin.file,
    )
  for (const pathName of secretFileNames(rules.fields)) {
    const name = pathName.slice(0, -'_FILE'.length)
    const [path, direct] = [variables[pathName], variables[name]]
    if (!path?.value.trim()) continue
    // `NAME` itself wins from the same layer or a higher one, unless it is blank.
    if (direct?.value.trim() && layerIndexOf(direct) >= layerIndexOf(path)) continue

    const file = absolutePathIn(path, rules.cwd, rules.given)
    result.files.push(file)
    const read = readSecret(file)
    if ('text' in read) {
      const layer = { name: path.origin.layer, file, values: { [name]: read.text } }
      result.layers.splice(Math.max(layerIndexOf(path), layerIndexOf(direct)) + 1, 0, layer)
    } else {
      // A value that does not look like a path may be the secret itself.
      const shown = /[/\\.]/.test(path.value) ? displayPath(file) : 'the file that it names'
      const message = `${pathName} cannot give ${name} its value: ${shown} ${read.reason}`
      const details = { message, position: originPosition(path.origin), variable: name }
      result.problems.push({ ...problem('env-secret-file', details), affects: [name] })
    }
  }
  return result
}

function readSecret(file: string): { text: string } | { reason: string } {
  const read = readFileWithin(file, MAX_BYTES)
  if ('failure' in read) return read
  const text = toText(read.bytes)
  if (isGarbled(text)) return { reason: `is not text; ${SAVE_AS_UTF8}` }
  // `echo` and editors end the file with a line end, which is no part of the secret.
  return text.trim() ? { text: text.replace(/\r?\n$/, '') } : { reason: 'is empty' }
}
