// The checksums of the last good boot, and the variables that compare today's with them.

import { join } from 'node:path'
import { describeCause } from '../report/cause.ts'
import { problem, type Problem } from '../report/problem.ts'
import { parseJson, readStateFile, writeFileAtomically } from '../system/state.ts'
import type { LoadedEnv } from './loaded.ts'
import { checksumVariables } from './settings.ts'

const FORMAT_VERSION = 1

type Owner = Pick<LoadedEnv, 'stateDir' | 'mode' | 'checksums'>

/** The names of those that differ from what is stored now. */
export function changedChecksums(owner: Owner): string[] {
  return Object.keys(owner.checksums).filter((name) => {
    // A file that is missing, damaged or of another version counts as no stored value.
    const { version, checksums } = Object(parseJson(readStateFile(fileOf(owner))))
    return version !== FORMAT_VERSION || checksums?.[name] !== owner.checksums[name]
  })
}

export function checksumValues(owner: Owner): Record<string, string> {
  const changed = changedChecksums(owner)
  const values: Record<string, string> = {}
  for (const [name, value] of Object.entries(owner.checksums)) {
    const [valueName, changedName] = checksumVariables(name)
    values[valueName] = value
    values[changedName] = String(changed.includes(name))
  }
  return values
}

/** Call it only after a boot that succeeded. A failure is given as a warning. */
export function storeChecksums(owner: Owner): Problem[] {
  if (changedChecksums(owner).length === 0) return []
  const file = fileOf(owner)
  const stored = { version: FORMAT_VERSION, checksums: owner.checksums }
  try {
    writeFileAtomically(file, `${JSON.stringify(stored, undefined, 2)}\n`)
    return []
  } catch (cause) {
    const message = `the checksums were not stored, so the next start will see them as changed: ${describeCause(cause)}`
    const hint = 'set CORDIS_STATE_DIR to a writable folder'
    return [problem('env-checksum-not-stored', { message, hint, position: { file } })]
  }
}

/** Each mode has its own file, since a step that ran in development has not run in production. */
function fileOf({ stateDir, mode }: Owner): string {
  return join(stateDir, mode === undefined ? 'checksums.json' : `checksums.${mode}.json`)
}
