import type { LoadedEnv } from '../gather.ts'

export interface ProjectOrigin {
  file: string
  line?: number
  /** Variables from outside the project that `${…}` expansion put into the value. */
  borrows: readonly string[]
}

/** The project's `.env` file and line that gave a variable its value, if one did. */
export function projectOrigin(env: LoadedEnv, name: string): ProjectOrigin | undefined {
  return [name, ...otherSpellings(env, name)]
    .map((spelling) => knownOrigin(env, spelling) ?? suspectedOrigin(env, spelling))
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
  if (variable?.origin.layer !== 'project') {
    // A value of the user's that expands one of the project's is the project's to steer, and the
    // rest of it is borrowed.
    const inner = variable?.uses
      .map((used) => variables[used]?.origin)
      .find((origin) => origin?.layer === 'project')
    return inner && { file: inner.file!, line: inner.line, borrows: [name] }
  }
  // A variable that extends itself, as in `A=${A}x`, borrows whatever it shadows.
  const sources = (used: string): { layer: string }[] => {
    const { origin, shadowed = [], uses = [] } = variables[used] ?? {}
    return origin ? [origin, ...(uses.includes(used) ? shadowed : [])] : []
  }
  const borrows = variable.uses.filter((used) =>
    sources(used).some(({ layer }) => layer !== 'project'),
  )
  return { file: variable.origin.file!, line: variable.origin.line, borrows }
}

/**
 * When a cordis-boot process gave us our environment and no note, a value that looks like the
 * project's is taken for it.
 */
function suspectedOrigin({ variables }: LoadedEnv, name: string): ProjectOrigin | undefined {
  const variable = variables[name]
  if (
    variable?.origin.layer !== 'launch' ||
    variables.CORDIS_APP_NAME!.shadowed.every(({ layer }) => layer !== 'launch')
  )
    return
  const written = variable.shadowed.find(({ layer }) => layer === 'project')
  if (!written || (written.value !== variable.value && !written.value.includes('${'))) return
  return {
    file: written.file!,
    line: written.line,
    borrows: written.value === variable.value ? [] : [name],
  }
}
