import type { ProjectOrigin } from '../launcher.ts'
import type { LoadedEnv } from './gather.ts'

export function projectOrigin({ variables }: LoadedEnv, name: string): ProjectOrigin | undefined {
  const variable = variables[name]
  if (variable?.origin.layer !== 'project') {
    // A value of the user's that expands one of the project's is the project's to steer, and the rest of it is borrowed.
    const inner = variable?.uses.map((used) => variables[used]?.origin).find((origin) => origin?.layer === 'project')
    return inner && { file: inner.file!, line: inner.line, borrows: [name] }
  }
  // A variable that extends itself, as in `A=${A}x`, borrows whatever it shadows.
  const sources = (used: string): { layer: string }[] => {
    const { origin, shadowed = [], uses = [] } = variables[used] ?? {}
    return origin ? [origin, ...(uses.includes(used) ? shadowed : [])] : []
  }
  const borrows = variable.uses.filter((used) => sources(used).some(({ layer }) => layer !== 'project'))
  return { file: variable.origin.file!, line: variable.origin.line, borrows }
}
