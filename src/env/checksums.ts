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

/** Each mode has its own, since a migration that ran in development has not run in production. */
export function checksumFile(stateDir: string, mode: string | undefined): string {
  return join(stateDir, mode === undefined ? 'checksums.json' : `checksums.${mode}.json`)
}

export function computeChecksums(
  declarations: EnvDeclarations | undefined,
  base: string,
  storedIn: string,
  problems: Problem[],
): Checksum[] {
  let stored: Record<string, unknown> | undefined
  return Object.entries(declarations?.checksums ?? {}).flatMap(([name, globs]) => {
    stored ??= readStored(storedIn)
    try {
      const files = declarations!.findFiles(globs, base)
      if (files.length === 0) {
        const message = `checksum "${name}" matches no file: ${globs.join(', ')}`
        problems.push(
          problem('env-checksum-empty', { message, hint: `its globs start from ${base}` }),
        )
      }
      const value = hashFiles(files, base)
      return [Object.freeze({ name, value, changed: stored[name] !== value })]
    } catch (cause) {
      const message = `checksum "${name}" failed: ${describeCause(cause)}`
      problems.push(problem('env-checksum-failed', { message, cause }))
      return []
    }
  })
}

export function checksumValues(checksums: readonly Checksum[]): Record<string, string> {
  const entries = checksums.flatMap(({ name, value, changed }) => {
    const [valueName, changedName] = checksumVariables(name)
    return [
      [valueName, value],
      [changedName, String(changed)],
    ]
  })
  return Object.fromEntries(entries)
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

/** A file that is missing, damaged or of another version counts as no stored value. */
function readStored(file: string): Record<string, unknown> {
  const { version, checksums } = Object(parseJson(readStateFile(file)))
  return version === FORMAT_VERSION ? { ...checksums } : {}
}

/**
 * Names count, as the order of migrations does. They are relative, so a moved project has the same
 * checksum.
 */
function hashFiles(files: readonly string[], base: string): string {
  const hash = process.getBuiltinModule('node:crypto').createHash('sha256')
  for (const file of files) {
    const bytes = readFileSync(resolve(base, file))
    hash.update(`${file}\0${bytes.length}\0`).update(bytes)
  }
  return hash.digest('hex')
}
