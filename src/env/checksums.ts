import { readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { readFileWithin } from '../files/read.ts'
import { writeFileAtomically } from '../files/write.ts'
import { describeCause } from '../report/cause.ts'
import { type Problem, type Warn, warnOf } from '../report/problem.ts'
import type { EnvDeclarations } from './define.ts'
import { checksumVariable } from './settings.ts'

const FORMAT_VERSION = 1

export interface Checksum {
  name: string
  value: string
  changed: boolean
}

interface ChecksumOwner {
  appName: string
  stateDir: string
  mode: string | undefined
  checksums: readonly Checksum[]
}

/** Each mode has its own, since a migration that ran in development has not run in production. */
export function checksumFile(stateDir: string, mode: string | undefined): string {
  return join(stateDir, mode === undefined ? 'checksums.json' : `checksums.${mode}.json`)
}

export function computeChecksums(declared: EnvDeclarations['checksums'], base: string, storedIn: string, problems: Problem[]): Checksum[] {
  let stored: Record<string, unknown> | undefined
  return Object.entries(declared).flatMap(([name, globs]) => {
    stored ??= readStored(storedIn)
    try {
      const files = filesMatching(globs, base)
      if (files.length === 0) {
        const message = `checksum "${name}" matches no file: ${globs.join(', ')}`
        problems.push({ code: 'env-checksum-empty', severity: 'warning', message, hint: `its globs start from ${base}` })
      }
      const value = hashFiles(files, base)
      return [Object.freeze({ name, value, changed: stored[name] !== value })]
    } catch (cause) {
      problems.push({ code: 'env-checksum-failed', severity: 'error', message: `checksum "${name}" failed: ${describeCause(cause)}`, cause })
      return []
    }
  })
}

export function checksumValues(checksums: readonly Checksum[]): Record<string, string> {
  return Object.fromEntries(checksums.flatMap(({ name, value, changed }) =>
    [[checksumVariable(name), value], [`${checksumVariable(name)}_CHANGED`, String(changed)]]))
}

/** Call it only after a boot that succeeded. It never throws. */
export function storeChecksums({ appName, stateDir, mode, checksums }: ChecksumOwner, warn?: Warn): void {
  if (!checksums.some(({ changed }) => changed)) return
  const file = checksumFile(stateDir, mode)
  const stored = { version: FORMAT_VERSION, checksums: Object.fromEntries(checksums.map(({ name, value }) => [name, value])) }
  try {
    writeFileAtomically(file, `${JSON.stringify(stored, undefined, 2)}\n`)
  } catch (cause) {
    const message = `the checksums were not stored, so the next start will see them as changed: ${describeCause(cause)}`
    const hint = 'set CORDIS_STATE_DIR to a writable folder'
    warnOf(appName, [{ code: 'env-checksum-not-stored', severity: 'warning', message, hint, position: { file } }], warn)
  }
}

/** A file that is missing, damaged or of another version counts as no stored value. */
function readStored(file: string): Record<string, unknown> {
  try {
    const { version, checksums } = JSON.parse(String((readFileWithin(file, 1 << 20) as { bytes?: Buffer }).bytes))
    return version === FORMAT_VERSION ? { ...checksums } : {}
  } catch {
    return {}
  }
}

function filesMatching(globs: readonly string[], cwd: string): string[] {
  const require = process.getBuiltinModule('node:module').createRequire(import.meta.url)
  const { globSync } = require('tinyglobby') as typeof import('tinyglobby')
  return globSync([...globs], { cwd }).sort()
}

/** Names count, as the order of migrations does. They are relative, so a moved project has the same checksum. */
function hashFiles(files: readonly string[], base: string): string {
  const hash = process.getBuiltinModule('node:crypto').createHash('sha256')
  for (const file of files) {
    const bytes = readFileSync(resolve(base, file))
    hash.update(`${file}\0${bytes.length}\0`).update(bytes)
  }
  return hash.digest('hex')
}
