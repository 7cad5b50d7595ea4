import { readdirSync } from 'node:fs'
import { dirname, parse } from 'node:path'
import { attempt } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'
import { nearest } from '../report/suggest.ts'

const SAME_MODES = [
  ['dev', 'development'],
  ['test', 'testing'],
  ['stage', 'staging'],
  ['prod', 'production'],
]

/** A mode need not have a file. But if none has it and one nearly does, it is probably a typo. */
export function unknownMode(mode: string, envFiles: readonly string[], config: string): Problem[] {
  const namesIn = (folder: string): string[] => attempt(() => readdirSync(folder)) ?? []
  const ofEnvFiles = [...new Set(envFiles.map((file) => dirname(file)))]
    .flatMap(namesIn)
    .flatMap((name) => /^\.env\.(.+?)(?:\.local)?$/.exec(name)?.[1] ?? [])
  const stem = `${parse(config).name}.`
  const ofPatches = namesIn(dirname(config))
    .filter((name) => name.startsWith(stem))
    .flatMap((name) => /^(.+)\.patch\.ya?ml$/.exec(name.slice(stem.length))?.[1] ?? [])
  const modes = [...ofEnvFiles, ...ofPatches].filter((name) => name !== 'local')
  if (modes.includes(mode)) return []
  const meant =
    nearest(mode, modes) ??
    SAME_MODES.find((names) => names.includes(mode))?.find((one) => modes.includes(one))
  const message = `no file has the mode "${mode}"`
  const hint = `did you mean "${meant}"?`
  return meant ? [{ code: 'mode-unknown', severity: 'warning', message, hint }] : []
}
