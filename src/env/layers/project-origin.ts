// Whether a project's `.env` chose a value. An agent must not trust the folder that it runs in.

import type { LoadedEnv } from '../loaded.ts'
import type { EnvOrigin, EnvVariable } from './layers.ts'

export interface ProjectOrigin {
  file: string
  line?: number
  /** Variables from outside the project that `${…}` expansion put into the value. */
  borrows: readonly string[]
}

/** The project's `.env` file and line that gave a variable its value, if one did. */
export function projectOrigin(env: LoadedEnv, name: string): ProjectOrigin | undefined {
  return [name, ...otherSpellings(env, name)]
    .map((spelling) => knownOrigin(env, spelling) ?? inheritedOrigin(env, spelling))
    .find(Boolean)
}

/**
 * Where names ignore case, as on Windows, a file's `openai_base_url` sets `OPENAI_BASE_URL`. There
 * `process.env` has the value under both names, and lists only one of them.
 */
function otherSpellings({ variables }: LoadedEnv, name: string): string[] {
  const listed = Object.keys(process.env)
  return Object.keys(variables).filter(
    (other) =>
      other.toUpperCase() === name.toUpperCase() &&
      variables[other]!.value === process.env[name] &&
      !(listed.includes(name) && listed.includes(other)),
  )
}

function knownOrigin({ variables }: LoadedEnv, name: string): ProjectOrigin | undefined {
  const variable = variables[name]
  if (!variable) return
  if (isFromProject(variable.origin)) {
    const borrows = variable.uses.filter((used) => comesFromOutside(used, variables[used]))
    return { file: variable.origin.file!, line: variable.origin.line, borrows }
  }
  // The project also controls a value of the user's that refers to one of its variables.
  const inner = variable.uses.map((used) => variables[used]?.origin).find(isFromProject)
  return inner && { file: inner.file!, line: inner.line, borrows: [name] }
}

function comesFromOutside(name: string, variable: EnvVariable | undefined): boolean {
  if (!variable) return false
  // A variable that extends itself, as in `A=${A}x`, holds the values that it shadows too.
  const shadowed = variable.uses.includes(name) ? variable.shadowed : []
  return ![variable.origin, ...shadowed].every(isFromProject)
}

/**
 * A parent process that runs cordis-boot may have loaded the project's `.env` into our launch
 * environment. So a launch value that could have come from that file counts as the project's.
 */
function inheritedOrigin({ variables }: LoadedEnv, name: string): ProjectOrigin | undefined {
  const parentUsesUs = variables.CORDIS_APP_NAME!.shadowed.some(({ layer }) => layer === 'launch')
  const variable = variables[name]
  if (!parentUsesUs || variable?.origin.layer !== 'launch') return
  const written = variable.shadowed.find(isFromProject)
  if (!written) return
  const position = { file: written.file!, line: written.line }
  if (written.value === variable.value) return { ...position, borrows: [] }
  if (written.value.includes('${')) return { ...position, borrows: [name] }
}

function isFromProject(origin: EnvOrigin | undefined): boolean {
  return origin?.layer === 'project'
}
