import { readFileWithin } from '../files/read.ts'
import { describeCause } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'
import { isSecretName, rememberSecret } from '../report/secrets.ts'
import { addVariable } from './apply.ts'
import { type Assignment, MAX_FILE_BYTES, readDotenv } from './dotenv.ts'
import { handedValues, handover } from './handover.ts'
import { loaded } from './loaded.ts'
import { ProblemList } from './problem-list.ts'

/** Adds one file's variables to `process.env`, where they are not set yet. Gives only warnings. */
export function loadFile(file: string): Problem[] {
  const read = readFileWithin(file, MAX_FILE_BYTES)
  const { assignments, problems } = readDotenv(file, read)
  const weaker = { ...handedValues(handover(), 'default'), ...handedValues(handover(), 'user') }
  loaded.singly.set(file, assignments)
  const fresh = [...assignments].filter(([name]) => !Object.hasOwn(process.env, name) || weaker[name] === process.env[name])
  const more = new ProblemList()
  try {
    if ('bytes' in read && !read.isPipe && problems.length === 0 && nodeAgrees(read.bytes, assignments)) process.loadEnvFile(file)
  } catch (cause) {
    const message = `Node failed to load this file: ${describeCause(cause)}`
    more.add({ code: 'env-file-unreadable', severity: 'warning', message, position: { file } })
  }
  for (const [name, { value }] of assignments) if (isSecretName(name)) rememberSecret(value)
  for (const [name, { value, line, template }] of fresh) {
    addVariable(name, value, file)
    if (template === undefined) continue
    const hint = 'give loadEnv an options object to expand it, or put the value in single quotes'
    const message = `${name} holds a "\${" that stays as written`
    more.add({ code: 'env-not-expanded', severity: 'warning', message, hint, position: { file, line } })
  }
  return [...problems, ...more.all()].map((problem) => ({ ...problem, severity: 'warning' }))
}

function nodeAgrees(bytes: Buffer, assignments: ReadonlyMap<string, Assignment>): boolean {
  const byNode = Object.entries(process.getBuiltinModule('node:util').parseEnv(bytes.toString()))
  return byNode.length === assignments.size && byNode.every(([name, value]) => assignments.get(name)?.value === value)
}
