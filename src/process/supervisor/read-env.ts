import type { Checksum } from '../../env/checksums.ts'
import { gatherEnv, type GatherOptions } from '../../env/gather.ts'
import type { EnvOrigin } from '../../env/layers.ts'
import { markOf, type NotedVariable } from '../../env/note.ts'
import { type FileRead, readFileWithin } from '../../files/read.ts'
import type { Problem } from '../../report/problem.ts'

/** One reading of the environment, as plain data that can pass between processes. */
export interface EnvReading {
  values: Readonly<Record<string, string>>
  problems: readonly Problem[]
  variables: NotedVariable[]
  secrets: readonly string[]
  files: readonly string[]
  /** A file was a named pipe, which gives its text only once. */
  hadPipe: boolean
  timeout: number
  mode: string | undefined
  stateDir: string
  checksums: readonly Checksum[]
}

export function readEnv({ readFile = readFileWithin, ...options }: GatherOptions): EnvReading {
  let hadPipe = false
  const read = (file: string, maxBytes: number): FileRead => {
    const result = readFile(file, maxBytes)
    hadPipe ||= 'bytes' in result && result.isPipe
    return result
  }
  const { values, variables, problems, secrets, files, settings, mode, stateDir, checksums } = gatherEnv({ ...options, readFile: read })
  const noted = Object.entries(variables).flatMap(([name, { value, origin, shadowed, uses }]) =>
    origin.layer === 'launch' ? [] : [{ name, mark: markOf(value), origin, shadowed: shadowed.map(withoutValue), uses }])
  return { values, problems, variables: noted, secrets, files, hadPipe, timeout: settings.CORDIS_BOOT_TIMEOUT_MS, mode, stateDir, checksums }
}

function withoutValue({ layer, file, line }: EnvOrigin): EnvOrigin {
  return { layer, file, line }
}
