// The one-file form of `loadEnv`, which expands and validates nothing.

import { parseEnv } from 'node:util'
import { describeCause } from '../report/cause.ts'
import { problem, type Problem } from '../report/problem.ts'
import { shellSubstitution } from './dotenv/expand.ts'
import { type Assignment, readDotenv, readEnvFile, stillEncrypted } from './dotenv/parse.ts'
import { envState } from './state.ts'

/** Adds the file's variables to `process.env`, where they are not set yet. Gives only warnings. */
export function loadOneFile(file: string): Problem[] {
  const read = readEnvFile(file)
  const { assignments, problems } = readDotenv(file, read)
  const isUnset = (name: string): boolean => !Object.hasOwn(process.env, name)
  const added = [...assignments.keys()].filter(isUnset)

  // This form is Node's own call, wherever Node reads the file right. That is a second read, which
  // a pipe does not allow.
  if ('bytes' in read && !read.isPipe && nodeReadsRight(read.bytes, assignments)) {
    try {
      process.loadEnvFile(file)
    } catch (cause) {
      const message = `Node failed to load this file: ${describeCause(cause)}`
      problems.push(problem('env-file-unreadable', { message, position: { file } }))
    }
  }
  // For every other file, and for a test runner that has replaced `process.env` with a copy.
  for (const name of added.filter(isUnset)) process.env[name] = assignments.get(name)!.value
  envState.noteFile(file, assignments, added)

  for (const [name, { value, line, template = '' }] of assignments) {
    if (process.env[name] !== value) continue
    const position = { file, line }
    problems.push(...stillEncrypted(name, value, position))
    const holdsReference =
      template.includes('${') || shellSubstitution(template, (other) => !isUnset(other))
    if (!holdsReference) continue
    const message = `${name} holds a "$" that stays as written`
    const hint =
      'give loadEnv an options object to expand ${NAME}, or put the value in single quotes'
    problems.push(problem('env-not-expanded', { message, hint, position }))
  }
  return problems.map((found) => ({ ...found, severity: 'warning' }))
}

/** Node's parser misreads some files, and each version in its own way. */
function nodeReadsRight(bytes: Buffer, assignments: ReadonlyMap<string, Assignment>): boolean {
  const byNode = Object.entries(parseEnv(String(bytes)))
  return (
    byNode.length === assignments.size &&
    byNode.every(([name, value]) => assignments.get(name)?.value === value)
  )
}
