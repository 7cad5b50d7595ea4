// Writing to `process.env`. Where Node reads a file right, `process.loadEnvFile` sets its
// variables.

import { describeCause } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'
import { readEnvFile } from './dotenv/parse.ts'

type Values = Readonly<Record<string, string>>

const PROBE = 'CORDIS_BOOT_PROBE'

/** Gives `process.env` these values. `files` are `.env` files that some of them came from. */
export function setVariables(values: Values, files: readonly string[]): Problem[] {
  const unset = new Map(
    Object.entries(values).filter(([name, value]) => process.env[name] !== value),
  )
  const problems = files.flatMap((file) => loadWithNode(file, unset))
  for (const [name, value] of unset) process.env[name] = value
  return problems
}

/** Takes the variables of `file` out of `unset`, and sets them. */
function loadWithNode(file: string, unset: Map<string, string>): Problem[] {
  const read = readEnvFile(file)
  if (!('bytes' in read) || !reachesNode()) return []
  const byNode = Object.entries(process.getBuiltinModule('node:util').parseEnv(String(read.bytes)))
  const right = byNode.filter(([name, value]) => unset.get(name) === value).map(([name]) => name)
  const addsAStray = byNode.some(([name]) => !unset.has(name) && !Object.hasOwn(process.env, name))
  if (right.length === 0 || addsAStray) return []

  // Node leaves a variable alone if it is set. So those that it would get wrong are set first.
  for (const [name, value] of byNode) {
    if (unset.get(name) === value) delete process.env[name]
    else if (unset.has(name)) process.env[name] = unset.get(name)
  }
  try {
    process.loadEnvFile(file)
  } catch (cause) {
    const message = `Node failed to load this file: ${describeCause(cause)}`
    return [{ code: 'env-file-unreadable', severity: 'warning', message, position: { file } }]
  }
  for (const [name] of byNode) unset.delete(name)
  return []
}

/**
 * A test runner may replace `process.env` with a copy. Only the real one turns a number to text.
 */
function reachesNode(): boolean {
  Reflect.set(process.env, PROBE, 0)
  const isReal = process.env[PROBE] === '0'
  delete process.env[PROBE]
  return isReal
}
