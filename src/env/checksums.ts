import { readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { describeCause } from '../report/cause.ts'
import { problem, type Problem } from '../report/problem.ts'
import { parseJson, readStateFile, writeFileAtomically } from '../system/state.ts'
import type { EnvDeclarations } from './declarations/define.ts'
import { checksumVariables } from './settings.ts'

const FORMAT_VERSION = 1

export interface Checksum {
  name: string
  value: string
  changed: boolean
}

interface ChecksumOwner {
  stateDir: string
  mode: string | undefined
  checksums: readonly Checksum[]
}

/** Each mode has its own file, since a step that ran in development has not run in production. */
export function checksumFile(stateDir: string, mode: string | undefined): string {
  return join(stateDir, mode === undefined ? 'checksums.json' : `checksums.${mode}.json`)
}

/** Globs start from the folder `base`. The values are compared with those in the file `storedIn`. */
export function computeChecksums(
  declarations: EnvDeclarations | undefined,
  base: string,
  storedIn: string,
): { checksums: Checksum[]; problems: Problem[] } {
  const checksums: Checksum[] = []
  const problems: Problem[] = []
  for (const [name, globs] of Object.entries(declarations?.checksums ?? {})) {
    try {
      const files = declarations!.findFiles(globs, base)
      if (files.length === 0) {
        const message = `checksum "${name}" matches no file: ${globs.join(', ')}`
        const hint = `its globs start from ${base}`
        problems.push(problem('env-checksum-empty', { message, hint }))
      }
      const value = hashFiles(files, base)
      checksums.push({ name, value, changed: readStored(storedIn)[name] !== value })
    } catch (cause) {
      const message = `checksum "${name}" failed: ${describeCause(cause)}`
      problems.push(problem('env-checksum-failed', { message, cause }))
    }
  }
  return { checksums, problems }
}

export function checksumValues(checksums: readonly Checksum[]): Record<string, string> {
  const values: Record<string, string> = {}
  for (const { name, value, changed } of checksums) {
    const [valueName, changedName] = checksumVariables(name)
    values[valueName] = value
    values[changedName] = String(changed)
  }
  return values
}

/** Call it only after a boot that succeeded. A failure is given as a warning. */
export function storeChecksums({ stateDir, mode, checksums }: ChecksumOwner): Problem[] {
  if (!checksums.some(({ changed }) => changed)) return []
  const file = checksumFile(stateDir, mode)
  const stored = {
    version: FORMAT_VERSION,
    checksums: Object.fromEntries(checksums.map(({ name, value }) => [name, value])),
  }
  try {
    writeFileAtomically(file, `${JSON.stringify(stored, undefined, 2)}\n`)
    return []
  } catch (cause) {
    const message = `the checksums were not stored, so the next start will see them as changed: ${describeCause(cause)}`
    const hint = 'set CORDIS_STATE_DIR to a writable folder'
    return [problem('env-checksum-not-stored', { message, hint, position: { file } })]
  }
}

/** The same checksums, compared with what is stored now. */
export function recheckChecksums({ stateDir, mode, checksums }: ChecksumOwner): Checksum[] {
  const stored = readStored(checksumFile(stateDir, mode))
  return checksums.map(({ name, value }) => ({ name, value, changed: stored[name] !== value }))
}

/** A file that is missing, damaged or of another version counts as no stored value. */
function readStored(file: string): Record<string, unknown> {
  const { version, checksums } = Object(parseJson(readStateFile(file)))
  return version === FORMAT_VERSION ? { ...checksums } : {}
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
